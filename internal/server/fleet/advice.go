package fleet

import (
	"regexp"
	"slices"
	"strings"
)

// step is what the pages offer in place of a command.
type step struct{ command, label, action string }

// steps leaves out the commands that the pages lack, such as decode, which a message then
// goes on naming.
var steps = []step{
	{"resume --accept", "Accept", "accept"},
	{"resume --from now", "Reload, from now", "reload"},
	{"resume", "Resume", "resume"},
	{"reload", "Reload", "reload"},
	{"verify --repair", "Repair", "repair"},
	{"verify", "Verify", "verify"},
	{"retry", "Retry", "retry"},
	{"teardown", "Remove", "remove"},
	{"setup --adopt", "Adopt", "adopt"},
	{"setup", "Set up", "setup"},
	{"cutover --prepare", "Prepare the cutover", ""},
	{"cutover --undo", "Undo the cutover", ""},
	{"cutover", "Cut over", ""},
	{"selftest", "Run selftest", "selftest"},
	{"check", "Check", ""},
	{"run", "Start", "start"},
}

var advice = regexp.MustCompile("(?i)(run )?`syphon ([^`]*)`")

// Advise rewrites a message of the engine's, whose advice is for the command line, and returns
// the action of the first step that it advises, if any.
func Advise(message string) (text, action string) {
	text = advice.ReplaceAllStringFunc(message, func(match string) string {
		parts := advice.FindStringSubmatch(match)
		command, table, _ := strings.Cut(parts[2], " FILE")
		i := slices.IndexFunc(steps, func(s step) bool { return s.command == command })
		if table = strings.TrimSpace(table); i < 0 || strings.Contains(table, "--") && table != "--all" {
			return match
		}
		if action == "" {
			action = steps[i].action
		}
		words := "“" + steps[i].label + "”"
		if table != "" && table != "--all" && table != "TABLE" {
			words += " for " + table
		}
		return map[string]string{"run ": "use ", "Run ": "Use "}[parts[1]] + words
	})
	return text, action
}

// Reword is Advise without the action.
func Reword(message string) string {
	text, _ := Advise(message)
	return text
}
