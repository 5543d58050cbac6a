package rollout

import (
	"fmt"
	"maps"

	"github.com/sriov-sluice/sluice/pkg/cli/report"
	"github.com/sriov-sluice/sluice/pkg/cli/screen"
)

// Log prints a watch where the cursor cannot move: a line whenever there is news.
type Log struct {
	// said has what the last call had to say on each subject.
	said map[string]string
}

// Print adds what has changed since the last call.
func (l *Log) Print(page *screen.Page, status *report.Status) {
	said := map[string]string{}
	say := func(key, news, extra string) {
		said[key] = news
		if l.said[key] != news {
			page.Fold(screen.Plain.Of(status.Time.Local().Format("15:04:05 ")), screen.Plain.Of(news+extra))
		}
	}
	for i := range status.Pools {
		pool := &status.Pools[i]
		news := poolName(pool) + ": " + progress(pool)
		// To a log, the steps of a running drain are one.
		counts := maps.Clone(pool.Phases)
		counts[report.Draining] += counts[report.Configuring]
		for _, phase := range phases()[2:] {
			if counts[phase] > 0 {
				news += fmt.Sprintf(", %d %s", counts[phase], label(phase))
			}
		}
		say("pool "+pool.Name, news, estimate(pool))
		if stage := describeStage(pool); stage != "" {
			say("stage "+pool.Name, poolName(pool)+": "+stage, "")
		} else if pool.Rollout != nil && l.said["stage "+pool.Name] != "" {
			say("finished "+pool.Name, poolName(pool)+": Finished, revision "+pool.Rollout.Revision+".", "")
		}
		for _, phase := range phases() {
			for _, group := range groupNodes(pool, phase) {
				if news := label(phase) + ": " + describeGroup(group); trouble(group[0]) != "" {
					say(news, news, "")
				}
			}
		}
	}
	for _, warning := range status.Warnings {
		say(warning, "Warning: "+warning, "")
	}
	l.said = said
}
