package main

import (
	"log"
	"strings"
	"testing"
	"time"
)

// This looks at counts only, which hold on a machine of any speed.
func TestADrainReadsNothingFromTheAPIServer(t *testing.T) {
	var out strings.Builder
	b := &bench{log: log.New(t.Output(), "", log.Ltime)}
	if err := b.run(t.Context(), []string{"rollout-2"}, 5*time.Minute, &out); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"| rollout-2 | LISTs and GETs | 0 | 0 | met |", "create pods/eviction 2.00"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("the report lacks %q:\n%s", want, &out)
		}
	}
}
