// Package spelling guesses which name was meant.
package spelling

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// Nearest returns the name that typed is most likely a slip for, or is empty.
func Nearest(typed string, names []string) string {
	if len(typed) > validation.DNS1123SubdomainMaxLength {
		return ""
	}
	typed = strings.ToLower(typed)
	nearest, least := "", max(1, len(typed)/3)+1
	for _, name := range names {
		lower := strings.ToLower(name)
		edits := distance(typed, lower)
		// A word too many or too few, as in metaPluginsConfig, is as likely as two slips.
		if min(len(typed), len(lower)) >= 5 && (strings.HasPrefix(typed, lower) || strings.HasPrefix(lower, typed)) {
			edits = min(edits, 2)
		}
		if edits < least {
			nearest, least = name, edits
		}
	}
	return nearest
}

// Suggest is Nearest as the end of an error message.
func Suggest(typed string, names []string) string {
	if nearest := Nearest(typed, names); nearest != "" {
		return fmt.Sprintf("; did you mean %q?", nearest)
	}
	return ""
}

// distance counts the insertions, deletions, substitutions and swaps of neighbours between a and b.
func distance(a, b string) int {
	before, last, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range last {
		last[j] = j
	}
	for i := range len(a) {
		row[0] = i + 1
		for j := range len(b) {
			row[j+1] = min(last[j+1], row[j], last[j]) + 1
			if a[i] == b[j] {
				row[j+1] = last[j]
			} else if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], before[j-1]+1)
			}
		}
		before, last, row = last, row, before
	}
	return last[len(b)]
}
