package labcli

import (
	"regexp"
	"strings"
)

// quote makes text one word for a shell.
func quote(text string) string {
	if regexp.MustCompile(`^[\w./+-]+$`).MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
