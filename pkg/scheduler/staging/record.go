// Package staging lets a pool's revision out in stages: canaries, a soak, a promotion, and one domain at a time.
// It does no I/O. Advance (advance.go) takes a pool's Record a step further, and the Outcome says who may go (outcome.go).
package staging

import (
	"encoding/json"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	sriovv1 "github.com/sriov-sluice/sluice/pkg/apis/sriovnetwork/v1"
	"github.com/sriov-sluice/sluice/pkg/protocol"
	"github.com/sriov-sluice/sluice/pkg/scheduler/revision"
)

// keptNotes is how many of a pool's latest Events its record has.
const keptNotes = 6

// Record is a pool's rollout. It is stored with the pool's slots before it is acted on. The zero value has seen no revision.
type Record struct {
	// Revision is the one that the rest is about, and Finished the last that every member had.
	Revision string            `json:"revision,omitempty"`
	Finished revision.Revision `json:"finished,omitzero"`
	// Rollout is nil once the revision is finished.
	Rollout *Rollout `json:"rollout,omitempty"`

	// Paused and Halt are what held the pool when it was last looked at. Halt is a message.
	Paused bool   `json:"paused,omitempty"`
	Halt   string `json:"halt,omitempty"`
	// Notes are the latest Events, and Policies the ones that get them too.
	Notes    []protocol.Note `json:"notes,omitempty"`
	Policies []string        `json:"policies,omitempty"`
}

// Rollout is a change on its way through the pool. An edit that changes nothing for the pool leaves it as it is.
type Rollout struct {
	StartedAt time.Time `json:"startedAt"`
	// Changes are its marks.
	Changes []string `json:"changes,omitempty"`
	// Returning is true if it leads back to the last finished revision.
	Returning    bool `json:"returning,omitempty"`
	CanaryPassed bool `json:"canaryPassed,omitempty"`
	// Superseded is true if it has only to see its batch prove healthy, and then gives way to another. See supersede.go.
	Superseded bool `json:"superseded,omitempty"`
	// Promoted is the revision that was last let through.
	Promoted string `json:"promoted,omitempty"`
	// Batch and Stop may be nil.
	Batch *Batch `json:"batch,omitempty"`
	Stop  *Stop  `json:"stop,omitempty"`
	// Inherited is the canary of the rollout that this one has replaced, until it has its own. It may be nil.
	Inherited *Batch `json:"inherited,omitempty"`
}

// Batch is the nodes whose turn it is: the canaries, or one domain.
type Batch struct {
	// Canaries is how many there are to be. It is 0 for a domain.
	Canaries int    `json:"canaries,omitempty"`
	Domain   string `json:"domain,omitempty"`
	// Turns has every canary, or the nodes of the domain that have started, by name.
	Turns map[string]Turn `json:"turns,omitempty"`
	// Workloads has how many Ready pods each had before it lost one, by workload.Key.
	Workloads map[string]int `json:"workloads,omitempty"`
	// WaitingSince is since when the batch has waited to be healthy, and SoakSince since when it soaks. Either may be zero.
	WaitingSince time.Time `json:"waitingSince,omitzero"`
	SoakSince    time.Time `json:"soakSince,omitzero"`
}

// Turn is one node's part in a batch.
type Turn struct {
	UID     types.UID `json:"uid"`
	Started bool      `json:"started,omitempty"`
	// Changes, Carriers and OtherPFs are the node's marks from before its change.
	Changes  []string `json:"changes,omitempty"`
	Carriers []string `json:"carriers,omitempty"`
	OtherPFs []string `json:"otherPFs,omitempty"`
}

// Stop is why a rollout goes no further.
type Stop struct {
	At    time.Time     `json:"at"`
	Cause sriovv1.Cause `json:"cause"`
	// Why is a clause.
	Why string `json:"why"`
	// Failed names the canary whose change failed, if that is why. Its success ends the stop.
	Failed string `json:"failed,omitempty"`
}

// Decode returns the zero Record for text that is none, so that the stage starts again.
func Decode(text string) Record {
	var record Record
	if json.Unmarshal([]byte(text), &record) != nil {
		return Record{}
	}
	return record
}

// Encode is empty for the zero Record.
func (r *Record) Encode() string {
	if r.Revision == "" {
		return ""
	}
	data, _ := json.Marshal(r) // plain data always encodes
	return string(data)
}

// HasTurn reports whether a node is a canary, or has started in the present domain.
func (r *Record) HasTurn(node string) bool {
	if r.Rollout == nil || r.Rollout.Batch == nil {
		return false
	}
	_, has := r.Rollout.Batch.Turns[node]
	return has
}

// clone returns a copy that may be changed. Slices are only ever replaced, and so stay shared.
func (r Record) clone() Record {
	if r.Rollout == nil {
		return r
	}
	r.Rollout = new(*r.Rollout)
	if batch := r.Rollout.Batch; batch != nil {
		r.Rollout.Batch = new(*batch)
		r.Rollout.Batch.Turns, r.Rollout.Batch.Workloads = maps.Clone(batch.Turns), maps.Clone(batch.Workloads)
	}
	return r
}

func (b *Batch) isCanary() bool { return b.Canaries > 0 }

func (b *Batch) names() []string { return slices.Sorted(maps.Keys(b.Turns)) }

func (b *Batch) setTurn(name string, turn Turn) {
	if b.Turns == nil {
		b.Turns = map[string]Turn{}
	}
	b.Turns[name] = turn
}
