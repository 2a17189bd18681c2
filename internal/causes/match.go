package causes

import (
	"regexp"
	"strings"

	"github.com/hashclaim/hashclaim/internal/display"
)

// The wildcards of a group's text.
const anyWord, anyText = "*", "**"

var wildcards = strings.NewReplacer(regexp.QuoteMeta(anyText), ".*", regexp.QuoteMeta(anyWord), "[^ ]*")

// Matcher tells whether an error has this text, in which * stands for a word and ** for any text.
// A control character may be given as it is printed. An empty text is in every error.
func Matcher(text string) func(err string) bool {
	if text == "" {
		return func(string) bool { return true }
	}
	pattern := regexp.MustCompile(wildcards.Replace(regexp.QuoteMeta(display.Text(text))))
	return func(err string) bool { return err != "" && pattern.MatchString(display.Text(err)) }
}
