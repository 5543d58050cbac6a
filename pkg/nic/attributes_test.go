package nic

import (
	"fmt"
	"testing"
)

func TestParseNumber(t *testing.T) {
	for text, want := range map[string]int{"7\n": 7, "0x8086\n": 0x8086, "-1\n": -1, "010": 10} {
		if got, err := parseNumber(text); got != want || err != nil {
			t.Errorf("%q gives %d, %v; want %d", text, got, err, want)
		}
	}
	// An empty read must not pass for no VFs.
	for _, text := range []string{"", "\n", "0x", "1 2", "1_0", "99999999999"} {
		if got, err := parseNumber(text); err == nil {
			t.Errorf("%q gives %d", text, got)
		}
	}
}

func FuzzParseNumber(f *testing.F) {
	for _, seed := range []string{"7\n", "0x020000\n", "-1", "", "0x-1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		n, err := parseNumber(text)
		if err != nil {
			return
		}
		if again, err := parseNumber(fmt.Sprintln(n)); again != n || err != nil {
			t.Errorf("%q gives %d, which reads back as %d, %v", text, n, again, err)
		}
	})
}
