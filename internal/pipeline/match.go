package pipeline

import (
	"regexp"
	"slices"
	"strings"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/config"
)

var unbracket = strings.NewReplacer("[", "", "]", "")

// matchNames returns the names that text selects: owner.table or table alone,
// perhaps in brackets, with * and ? as wildcards. Letter case is ignored when
// nothing matches exactly.
func matchNames(text string, names []change.Name) []change.Name {
	for _, fold := range []bool{false, true} {
		for _, form := range []string{text, unbracket.Replace(text)} {
			matches := matcher(form, fold)
			var found []change.Name
			for _, n := range names {
				if matches(n.Table) || matches(n.String()) {
					found = append(found, n)
				}
			}
			if len(found) > 0 {
				return found
			}
		}
	}
	return nil
}

func matcher(text string, fold bool) func(string) bool {
	switch {
	case config.IsPattern(text):
		flags := "(?s)"
		if fold {
			flags = "(?si)"
		}
		quoted := regexp.QuoteMeta(strings.ToValidUTF8(text, "\ufffd"))
		return regexp.MustCompile(flags + "^" + strings.NewReplacer(`\*`, ".*", `\?`, ".").Replace(quoted) + "$").MatchString
	case fold:
		return func(s string) bool { return strings.EqualFold(s, text) }
	default:
		return func(s string) bool { return s == text }
	}
}

// selectNames is matchNames with an error for no match or an ambiguous one.
// among says where the names are from, as in "in database demo".
func selectNames(text string, names []change.Name, line int, among string) ([]change.Name, error) {
	found := matchNames(text, names)
	switch {
	case len(found) > 1 && !config.IsPattern(text):
		return nil, config.Errorf(line, "table %s could be %s or %s; write one of them exactly", text, found[0], found[1])
	case len(found) > 0:
		return found, nil
	case config.IsPattern(text):
		return nil, config.Errorf(line, "no table %s matches %s; correct the pattern", among, text)
	case len(names) == 0:
		return nil, config.Errorf(line, "there is no table %s %s", text, among)
	}
	candidates := make([]string, len(names))
	for i, n := range names {
		candidates[i] = n.String()
	}
	return nil, config.Errorf(line, "there is no table %s %s; the nearest is %s", text, among, config.Nearest(text, candidates))
}

// chooseNames selects by a command's arguments. None means all.
func chooseNames(args []string, names []change.Name, among string) ([]change.Name, error) {
	if len(args) == 0 {
		return names, nil
	}
	var chosen []change.Name
	for _, arg := range args {
		found, err := selectNames(arg, names, 0, among)
		if err != nil {
			return nil, err
		}
		for _, n := range found {
			if !slices.Contains(chosen, n) {
				chosen = append(chosen, n)
			}
		}
	}
	return chosen, nil
}

// FindColumn returns the position of the column with that name, or -1. Letter
// case is ignored when that leaves no doubt.
func (d *Definition) FindColumn(name string) int {
	found, loose := -1, 0
	for i, c := range d.Columns {
		if c.Name == name {
			return i
		}
		if strings.EqualFold(c.Name, name) {
			found, loose = i, loose+1
		}
	}
	if loose != 1 {
		return -1
	}
	return found
}

// NearestColumn returns the name of the column that is spelt most like name.
func (d *Definition) NearestColumn(name string) string {
	names := make([]string, len(d.Columns))
	for i, c := range d.Columns {
		names[i] = c.Name
	}
	return config.Nearest(name, names)
}
