package pipeline

import (
	"slices"
	"strings"
	"unicode"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/config"
)

// nameIndex spares a file that lists thousands of tables a search of all names for each.
type nameIndex struct {
	names []change.Name
	// at has positions in names, by the folded name with and without its owner.
	at map[string][]int
}

func indexNames(names []change.Name) *nameIndex {
	x := &nameIndex{names: names, at: make(map[string][]int, 2*len(names))}
	for i, n := range names {
		for _, key := range []string{foldName(n.Table), foldName(n.String())} {
			x.at[key] = append(x.at[key], i)
		}
	}
	return x
}

// candidates returns names among which matchNames finds what it would among all. They
// are all, if text is a pattern or matches none, so that an error can name the nearest.
func (x *nameIndex) candidates(text string) []change.Name {
	found := slices.Concat(x.at[foldName(text)], x.at[foldName(unbracket.Replace(text))])
	if len(found) == 0 || config.IsPattern(text) {
		return x.names
	}
	slices.Sort(found)
	var names []change.Name
	for _, i := range slices.Compact(found) {
		names = append(names, x.names[i])
	}
	return names
}

// foldName is the same for two strings exactly when strings.EqualFold holds.
func foldName(s string) string {
	return strings.Map(func(r rune) rune {
		least := r
		for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
			least = min(least, other)
		}
		return least
	}, s)
}
