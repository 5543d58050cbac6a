package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	sriovv1 "github.com/sriov-sluice/sluice/pkg/apis/sriovnetwork/v1"
	"github.com/sriov-sluice/sluice/pkg/cli/internal/fleet"
	"github.com/sriov-sluice/sluice/pkg/cli/report"
	"github.com/sriov-sluice/sluice/pkg/cli/screen"
	"github.com/sriov-sluice/sluice/test/lab/labtest"
	"github.com/sriov-sluice/sluice/test/lab/stage"
)

const hostile = "\x1b]0;title\a\u009b2J\r\x7f\u202e\u0085\uffff\U000e0041<b>"

func everyCommand() [][]string {
	return [][]string{
		{"plan"}, {"status"}, {"status", "--watch"}, {"why", "a"}, {"audit"}, {"timeline"}, {"pause", "a"}, {"resume", "a"}, {"retry", "a"},
	}
}

func emptyKubeconfig(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "kubeconfig")
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestAnUnreachableClusterIsOneLine(t *testing.T) {
	// The port is this test's own, and never answers.
	gone := httptest.NewUnstartedServer(nil)
	defer gone.Listener.Close()
	for _, args := range everyCommand() {
		args = append(args, "--server", "http://"+gone.Listener.Addr().String(), "--request-timeout", "20ms")
		run(t.Context(), emptyKubeconfig(t), "", args...).
			gives(t, ExitError, "cannot reach the cluster at http://127.0.0.1")
	}
}

func TestBadArgumentsAreOneLine(t *testing.T) {
	for args, want := range map[string]string{
		"why":                    "takes the name of one node",
		"plan a.yaml":            "put -f before each file",
		"plan -f absent.yaml":    "absent.yaml: no such file",
		"plan -f a.yaml -k b":    "none of the others can be",
		"plan --fail-on=drains":  "is none of refused, shortage",
		"plan --prune":           "needs -f or -k",
		"status --timeout=1m":    "needs --watch",
		"status workers":         `status takes no argument, but got "workers"`,
		"status -o svg":          "use one of json, yaml, wide",
		"audit --pod db-0":       "not NAMESPACE/NAME",
		"audit --since 3":        "such as 30m",
		"timeline --since=-1d":   "such as 30m",
		"timeline --since 1d-1h": "such as 30m",
		"stauts":                 "Did you mean this? status",
	} {
		run(t.Context(), filepath.Join(t.TempDir(), "absent"), "", strings.Fields(args)...).gives(t, ExitError, want)
	}
}

// The steps share one server, and each leaves it as the next needs it.
func TestOnARealServer(t *testing.T) {
	s := newServer(t)
	step := func(name string, run func(*server, *testing.T)) {
		t.Run(name, func(t *testing.T) { run(&server{s.ControlPlane, s.Clients, t}, t) })
	}
	step("missing CRDs", func(s *server, t *testing.T) {
		for _, args := range everyCommand() {
			s.run(args...).gives(t, ExitError, "the cluster has no CRD sriovnetworknodestates")
		}
	})

	f := fleet.New(3, 1, 1)
	f.AddFinished(0, 60, 50, 40)
	f.AddDrain(1, f.At(60, sriovv1.EventDrainRequested), f.At(30, sriovv1.EventDrainBlocked))
	// The operator writes no such text, but another program may have.
	blocked := &f.Drains[fleet.Name(1)][0].Status
	blocked.Message, blocked.Journal[1].Message = hostile, hostile
	f.Pools[0].Spec.Drain.OnShortage = sriovv1.ShortageProceed // as in the release that wrote testdata
	f.States[fleet.Name(2)].Status.Interfaces[1].ReadError = hostile
	s.installCRDs()
	s.store(f)

	step("exit codes", exitCodes)
	step("plan agrees with kubectl apply", planAgreesWithApply)
	step("a kustomization", kustomization)
	step("admission", admission)
	step("documents", documents)
	step("hostile text", hostileText)
	step("unknown names", unknownNames)
	step("completion", completion)
	step("permissions", permissions)
	step("a lost connection", lostConnection)
	step("takeover", takeover)
}

func exitCodes(s *server, t *testing.T) {
	get := func() string {
		return s.kubectl("get", "-n", fleet.Namespace, "-o", "yaml", "sriovnetworknodepolicies,sriovnetworkpoolconfigs")
	}
	stored := get()
	run(t.Context(), s.Kubeconfig, stored, "plan", "-f", "-").gives(t, ExitOK, "3 objects unchanged", "no node changes, of 3")
	run(t.Context(), s.Kubeconfig, moreVFs, "plan", "-f", "-").gives(t, ExitChanges, "3 to drain")
	run(t.Context(), s.Kubeconfig, "{", "plan", "-f", "-").gives(t, ExitError, "broken JSON")
	s.run("plan", "--delete", "fast", "-o", "wide").gives(t, ExitChanges, "Drain node-002", "default/fast-node-002")
	run(t.Context(), s.Kubeconfig, moreVFs, "plan", "-f", "-", "--fail-on=shortage,reboot").gives(t, ExitOK, "3 to drain")
	run(t.Context(), s.Kubeconfig, moreVFs, "plan", "-f", "-", "--fail-on=drain").gives(t, ExitChanges, "Fails on drain: node/node-000")
	run(t.Context(), s.Kubeconfig, stored, "plan", "-f", "-", "--prune").gives(t, ExitOK, "3 objects unchanged")
	run(t.Context(), s.Kubeconfig, moreVFs, "plan", "-f", "-", "--prune").gives(t, ExitChanges, "- policy slow", "- pool all")
	if watch := s.run("status", "--watch", "--timeout=1ms"); watch.code != ExitError || !strings.Contains(watch.err, "ready after 1ms") {
		t.Errorf("a watch that times out gives %+v", watch)
	}
	names := s.kubectl("get", "-n", fleet.Namespace, "-o", "name", "sriov") + s.kubectl("get", "-n", fleet.Namespace, "sriovpool")
	if !stage.ContainsAll(names, "/fast", "sriovnodedrain.", "MEMBERS") {
		t.Errorf("the category and a short name give %s", names)
	}
	if after := get(); after != stored {
		t.Errorf("plan wrote something:\n%s", cmp.Diff(stored, after))
	}
}

// documents holds the released format still: every field in testdata must stay, with its type.
func documents(s *server, t *testing.T) {
	for _, args := range [][]string{
		{"plan", "--delete", "fast"}, {"status"}, {"why", "node-001"}, {"audit", "node-000"}, {"timeline"}, {"resume", "all"},
	} {
		released, err := os.ReadFile(filepath.Join("testdata", args[0]+".json"))
		s.check(err)
		for _, format := range []string{formatJSON, formatYAML} {
			var want, got any
			s.check(json.Unmarshal(released, &want))
			decode(s, &got, format, args...)
			if path := missing(want, got, args[0]); path != "" {
				t.Errorf("-o %s has lost or changed %s: %v", format, path, got)
			}
		}
	}
}

func decode(s *server, document any, format string, args ...string) {
	data := []byte(s.run(append(args, "-o", format)...).out)
	if format == formatYAML {
		s.check(yaml.Unmarshal(data, document))
	} else {
		s.check(json.Unmarshal(data, document))
	}
}

// missing returns the path of something in want that got lacks. The string "*" stands for any string.
func missing(want, got any, path string) string {
	switch want := want.(type) {
	case map[string]any:
		fields, _ := got.(map[string]any)
		for key, field := range want {
			if lacking := missing(field, fields[key], path+"."+key); lacking != "" {
				return lacking
			}
		}
	case []any:
		items, _ := got.([]any)
		if len(items) < len(want) {
			return path
		}
		for i := range want {
			if lacking := missing(want[i], items[i], path+"[]"); lacking != "" {
				return lacking
			}
		}
	default:
		if _, isText := got.(string); want != got && (want != "*" || !isText) {
			return path
		}
	}
	return ""
}

func hostileText(s *server, t *testing.T) {
	for _, args := range [][]string{{"plan"}, {"status"}, {"why", "node-001"}, {"audit"}, {"why", hostile}} {
		for _, format := range []string{"", formatWide, formatJSON, formatYAML} {
			args := slices.Clone(args)
			if format != "" {
				args = append(args, "-o", format)
			}
			r := s.run(args...)
			text := r.out + r.err
			unsafe := strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && screen.Unsafe(r) })
			if unsafe || !strings.Contains(text, "0;title") {
				t.Errorf("%q gives %q", args, text)
			}
		}
	}
	for _, format := range []string{formatJSON, formatYAML} {
		var timeline report.Timeline
		decode(s, &timeline, format, "timeline")
		if timeline.Rows[1].Spans[1].Message != hostile {
			t.Errorf("-o %s changed the text: %+v", format, timeline)
		}
	}
	s.run("timeline", "-o", "svg").gives(t, ExitOK, `\x1b]0;title`, "&lt;b&gt;")
}

func TestTheVersionNeedsNoCluster(t *testing.T) {
	run(t.Context(), filepath.Join(t.TempDir(), "none"), "", "--version").gives(t, ExitOK, " version ")
}

func unknownNames(s *server, t *testing.T) {
	for _, command := range []string{"why", "audit", "retry"} {
		s.run(command, "node-01").gives(t, ExitError, `there is no node "node-01"; did you mean "node-001"?`)
	}
	s.run("why", "node/node-01").gives(t, ExitError, `there is no node "node-01"`)
	s.run("pause", "al").gives(t, ExitError, `there is no pool "al"`, "has pool all")
	s.run("timeline", "--pool", "al").gives(t, ExitError, `there is no pool "al"`)
	s.run("retry", "node-000").gives(t, ExitError, "no failed change to retry")
	s.run("status", "-n", "default").gives(t, ExitError, "namespace default has no")
}

func completion(s *server, t *testing.T) {
	for want, args := range map[string][]string{
		"node-002\n:4\n": {"why", "node-002"}, "all\n:4\n": {"pause", ""}, "slow\n:4\n": {"plan", "--delete", "s"},
	} {
		if got := s.run(append([]string{"__complete"}, args...)...); got.out != want {
			t.Errorf("%q gives %+v, want %q", args, got, want)
		}
	}
}

func permissions(s *server, t *testing.T) {
	for _, args := range everyCommand() {
		s.run(append(args, "--as", "nobody")...).gives(t, ExitError, "permission denied", "--namespace")
	}
	s.run("status", "--token", "expired").gives(t, ExitError, "does not accept your credentials")

	s.kubectl("create", "clusterrole", "lister", "--verb", "list", "--resource",
		"nodes,sriovnetworknodestates,sriovnetworknodepolicies,sriovnetworkpoolconfigs,sriovoperatorconfigs,sriovnodedrains")
	s.kubectl("create", "clusterrolebinding", "lister", "--clusterrole", "lister", "--user", "lister")
	labtest.Eventually(t, func() error {
		return stage.Want(s.run("status", "--as", "lister").code == ExitOK, "the role is not in force")
	})
	s.run("plan", "--as", "lister").gives(t, ExitError, `permission denied: pods is forbidden: User "lister" cannot list`)
	s.run("status", "--watch", "--as", "lister").gives(t, ExitError, "cannot watch")
	s.run("pause", "all", "--as", "lister").gives(t, ExitError, "cannot patch")
}

func lostConnection(s *server, t *testing.T) {
	// The proxy stands between the plugin and the server, so that the way can be cut.
	target, err := url.Parse(s.RESTConfig().Host)
	s.check(err)
	forward := httputil.NewSingleHostReverseProxy(target)
	forward.ErrorLog = log.New(io.Discard, "", 0)
	forward.Transport, err = rest.TransportFor(s.RESTConfig())
	s.check(err)
	var cut atomic.Bool
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if cut.Load() {
			http.Error(w, "down", http.StatusBadGateway)
			return
		}
		forward.ServeHTTP(w, r)
	}))
	defer proxy.Close()

	ctx, interrupt := context.WithTimeout(t.Context(), 2*time.Minute)
	defer interrupt()
	lines, out := io.Pipe()
	code := make(chan int, 1)
	args := []string{"status", "--watch", "--kubeconfig", emptyKubeconfig(t), "--server", proxy.URL}
	go func() {
		defer out.Close()
		code <- Run(ctx, args, Streams{Out: out, Err: out})
	}()
	var seen string
	for scanner := bufio.NewScanner(lines); scanner.Scan(); {
		seen += scanner.Text() + "\n"
		if !cut.Swap(true) {
			proxy.CloseClientConnections()
		} else if strings.Contains(scanner.Text(), "may be out of date") {
			interrupt()
		}
	}
	if !stage.ContainsAll(seen, "2/3 ready", "does not answer", "error: interrupted") || <-code != ExitError {
		t.Errorf("got:\n%s", seen)
	}
}

// takeover leaves the cluster as sriov-network-operator would have it, and previews that.
func takeover(s *server, t *testing.T) {
	s.kubectl("delete", "crd", "sriovnodedrains."+sriovv1.GroupName)
	states := s.Sriov.SriovnetworkV1().SriovNetworkNodeStates(fleet.Namespace)
	list, err := states.List(t.Context(), metav1.ListOptions{})
	s.check(err)
	for _, state := range list.Items {
		state.Status = sriovv1.SriovNetworkNodeStateStatus{Interfaces: state.Status.Interfaces, SyncStatus: sriovv1.SyncSucceeded}
		for i := range state.Status.Interfaces {
			pf := &state.Status.Interfaces[i]
			pf.Record, pf.ReadError = nil, ""
			for j, vf := range pf.VFs {
				pf.VFs[j] = sriovv1.VirtualFunction{PciAddress: vf.PciAddress, VfID: vf.VfID, Name: vf.Name, Driver: vf.Driver, Mtu: vf.Mtu}
			}
		}
		_, err := states.UpdateStatus(t.Context(), &state, metav1.UpdateOptions{})
		s.check(err)
	}
	s.kubectl("patch", "node", "node-000", "--subresource=status", "--type=merge",
		"-p", `{"status":{"allocatable":{"example.com/fast":"8"}}}`)
	config := &sriovv1.SriovOperatorConfig{
		ObjectMeta: metav1.ObjectMeta{Name: "default"},
		Spec:       sriovv1.SriovOperatorConfigSpec{FeatureGates: map[string]bool{"metricExporter": true}},
	}
	store(s, s.Sriov.SriovnetworkV1().SriovOperatorConfigs(fleet.Namespace), []*sriovv1.SriovOperatorConfig{config}, false)

	s.run("plan").gives(t, ExitOK, "no node changes, of 3", "gate metricExporter",
		"agent does not run on nodes node-000", "taken to be example.com", "CRDs are not installed yet")
	s.run("plan", "--delete", "slow").gives(t, ExitChanges, "reset, 8 to 0 VFs", "default/slow-node-000", "3 pods to go")
	run(t.Context(), s.Kubeconfig, moreVFs, "plan", "-f", "-").gives(t, ExitChanges, "3 to drain", "the plugin's own CRDs")
	s.plan(poolFile("maxUnavailable: 1000001")).gives(t, ExitError, "line 5: spec.maxUnavailable")
	s.run("status").gives(t, ExitError, "no CRD sriovnodedrains")

	store(s, s.Sriov.SriovnetworkV1().SriovNetworkNodeStates("default"),
		[]*sriovv1.SriovNetworkNodeState{{ObjectMeta: metav1.ObjectMeta{Name: "old"}}}, false)
	s.run("plan").gives(t, ExitError, "both namespace default and namespace sriov")
	s.run("plan", "-n", fleet.Namespace).gives(t, ExitOK)
}
