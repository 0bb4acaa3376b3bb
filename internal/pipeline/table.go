package pipeline

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/config"
)

// Table is a source table with the file's choices applied. It does not change
// once built.
type Table struct {
	*change.Table
	Definition *Definition
	Settings   *config.Table
	// Defined gives each of Columns its position in Definition.Columns.
	Defined []int
	// SplitColumn is the position in Definition.Columns of the column that
	// divides the copy, or -1.
	SplitColumn int
	// Follows is false for a table that is only copied.
	Follows bool
	// EmptyStrings turns a string of one blank into an empty one.
	EmptyStrings bool
	// refusesNUL is set when the target's text cannot hold one.
	refusesNUL bool
	// known names the columns that the table had when it was started, or since.
	// The file may go on naming them.
	known []string
	// written is the table with its technical columns and its site's, which is what a Writer is given.
	written   *change.Table
	technical []technical
	// streamed is set when the target is given events, and does not find rows by their images.
	streamed bool
	// encoding has the target's settings that decide the bytes of a key, if it has any.
	encoding string
}

// Replaces says whether characters that are not valid, and NUL, are replaced in
// column i. They never are in a key, since two keys could become one.
func (t *Table) Replaces(i int) (invalid, nul bool) {
	invalid = t.Settings.OnInvalidText == config.Replace && !t.IsKey(i)
	return invalid, invalid && t.refusesNUL && !strings.EqualFold(t.Columns[i].TargetType, "bytea")
}

// WasStarted reports whether the table has been started before, so that a fault
// in its entry may well come from a change on the source.
func (t *Table) WasStarted() bool { return len(t.known) > 0 }

// withoutLong is the table without its long columns.
func (t *Table) withoutLong() *Table {
	short := *t
	short.Table = &change.Table{Source: t.Source, Target: t.Target, Existing: t.Existing, Site: t.Site, Key: make([]int, len(t.Key))}
	short.Defined = nil
	for i, c := range t.Columns {
		if at := slices.Index(t.Key, i); at >= 0 {
			short.Key[at] = len(short.Columns)
		}
		if !t.Column(i).Long {
			short.Columns, short.Defined = append(short.Columns, c), append(short.Defined, t.Defined[i])
		}
	}
	return &short
}

// HasLong reports whether a replicated column is long.
func (t *Table) HasLong() bool {
	return slices.ContainsFunc(t.Defined, func(c int) bool { return t.Definition.Columns[c].Long })
}

// locksToCopy is for a table whose changes cannot be replayed over rows that have them already.
func (t *Table) locksToCopy() bool { return t.Follows && len(t.Key) == 0 }

// Column returns the definition of Columns[i].
func (t *Table) Column(i int) *ColumnDefinition { return &t.Definition.Columns[t.Defined[i]] }

// Trim reports whether trailing blanks are removed from char values.
func (t *Table) Trim() bool { return *t.Settings.Trim }

// KeyIsEnforced reports whether an index of the source keeps the key unique.
func (t *Table) KeyIsEnforced() bool {
	return slices.ContainsFunc(t.Definition.Indexes, func(index Index) bool {
		return index.Unique && !slices.ContainsFunc(index.Columns, func(c int) bool {
			return !t.IsKey(slices.Index(t.Defined, c))
		})
	})
}

// Errorf reports a fault in the table's entry of the file.
func (t *Table) Errorf(format string, args ...any) error {
	return config.Errorf(t.Settings.Line, "table %s: %s", t.Source, fmt.Sprintf(format, args...))
}

// shape is a digest of all that decides what the target's rows hold, but for the
// columns. It is stored, so what goes into it must not change between releases.
func (t *Table) shape(charset string) string {
	var key []string
	for _, i := range t.Key {
		key = append(key, fmt.Sprintf("%q %t", t.Columns[i].Target, t.Columns[i].Nullable))
	}
	text := fmt.Sprintf("%q %q %v %q %t %t %t %q", t.Target.Schema, t.Target.Table, key,
		strings.TrimSpace(t.Settings.Where), t.Trim(), t.EmptyStrings, t.Follows, strings.ToLower(charset))
	if !t.Site.IsZero() {
		text += fmt.Sprintf(" %q %q", t.Site.Column, t.Site.Value)
	}
	return digest(text + t.encoding)
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:12])
}

// newTable takes the record of the table's last start, if any.
func newTable(cfg *config.Pipeline, entry *config.Table, def *Definition, rec *record) (*Table, error) {
	t := &Table{
		Table:        &change.Table{Source: def.Name, Target: targetName(cfg, entry, def.Name), Existing: entry.Existing, Site: siteOf(cfg, entry)},
		Definition:   def,
		Settings:     entry,
		EmptyStrings: cfg.Source.EmptyStrings,
		refusesNUL:   cfg.Target.Kind == config.Postgres,
		known:        rec.known(),
	}
	if k := &cfg.Target.Kafka; cfg.Target.Kind == config.Kafka {
		t.encoding = fmt.Sprintf(" %t %s %s", k.Schemas, k.Decimals, k.Times)
	}
	for _, step := range []func(*config.Pipeline) error{t.checkTargetName, t.chooseColumns, t.nameColumns, t.chooseKey, t.chooseSplit, t.addTechnical, t.addSite} {
		if err := step(cfg); err != nil {
			return nil, err
		}
	}
	// A log has the whole old row, but ASE's lacks the long values. Log scanning
	// refuses every table without a key, for which it must be shown them.
	whole := cfg.Source.Capture == config.CaptureDBTran || cfg.Source.Capture == config.CaptureLogScan || cfg.Source.Capture.ReadsLog() && !t.HasLong()
	t.Follows = cfg.Source.Capture != config.CaptureNone && (len(t.Key) > 0 || whole) && !def.View
	if entry.Start == config.StartNow && !t.Follows {
		return nil, t.Errorf("a view or a table without a key can only be copied; remove `start: now`, or give the table a key")
	}
	return t, nil
}

// findColumns looks up the names given under a key. Where optional, a table
// that a pattern matched need not have them.
func (t *Table) findColumns(key string, names []string, optional bool) ([]int, error) {
	var found []int
	for _, name := range names {
		i := t.Definition.FindColumn(name)
		switch {
		case i < 0 && optional && config.IsPattern(t.Settings.Name):
		case i < 0 && key != "key" && key != "split_key" && containsFold(t.known, name):
		case i < 0:
			return nil, t.Errorf("%s names the column %s, which the table does not have; the nearest is %s",
				key, name, t.Definition.NearestColumn(name))
		case slices.Contains(found, i):
			return nil, t.Errorf("%s names the column %s twice", key, name)
		default:
			found = append(found, i)
		}
	}
	return found, nil
}

func (t *Table) chooseColumns(*config.Pipeline) error {
	chosen, err := t.findColumns("columns", t.Settings.Columns, false)
	if err != nil {
		return err
	}
	if t.Settings.Columns == nil {
		for i := range t.Definition.Columns {
			chosen = append(chosen, i)
		}
	}
	excluded, err := t.findColumns("exclude", t.Settings.Exclude, true)
	if err != nil {
		return err
	}
	t.Defined = slices.DeleteFunc(chosen, func(i int) bool { return slices.Contains(excluded, i) })
	if len(t.Defined) == 0 {
		return t.Errorf("no column is left to replicate; exclude fewer")
	}
	for i := range t.Defined {
		c := t.Column(i)
		if c.Type.Kind == 0 {
			return t.Errorf("column %s has the type %s, which Syphon cannot read; add it to exclude", c.Name, c.Native)
		}
		t.Columns = append(t.Columns, change.Column{Source: c.Name, Type: c.delivered(t.Trim()), Nullable: c.Nullable, Native: c.Native})
	}
	return nil
}

// delivered is the type of the column's values as a target is given them.
func (c *ColumnDefinition) delivered(trim bool) change.Type {
	typ := c.Type
	if typ.Kind == change.Char && trim {
		typ.Kind = change.Varchar
	}
	return typ
}

// byColumn keys a map of the file by position in Definition.Columns.
func (t *Table) byColumn(key string, values map[string]string) (map[int]string, error) {
	names := slices.Sorted(maps.Keys(values))
	if _, err := t.findColumns(key, names, true); err != nil {
		return nil, err
	}
	result := make(map[int]string, len(values))
	for _, name := range names {
		result[t.Definition.FindColumn(name)] = strings.TrimSpace(values[name])
	}
	return result, nil
}

func (t *Table) nameColumns(cfg *config.Pipeline) error {
	renames, err := t.byColumn("rename", t.Settings.Rename)
	if err != nil {
		return err
	}
	types, err := t.byColumn("types", t.Settings.Types)
	if err != nil {
		return err
	}
	taken := map[string]string{}
	for i, defined := range t.Defined {
		c := &t.Columns[i]
		c.Target, c.TargetType = identifier(cfg, c.Source, renames[defined]), types[defined]
		if why := unfitColumn(cfg, c.Target); why != "" {
			return t.Errorf("column %s: the name %q %s; use rename for it", c.Source, c.Target, why)
		}
		key := identity(cfg, c.Target)
		if other, clash := taken[key]; clash {
			return t.Errorf("columns %s and %s would both be %s on the target; use rename for one of them", other, c.Source, c.Target)
		}
		taken[key] = c.Source
	}
	return nil
}

func (t *Table) chooseKey(*config.Pipeline) error {
	key, err := t.findColumns("key", t.Settings.Key, false)
	if err != nil {
		return err
	}
	if key == nil {
		key = t.Definition.NaturalKey()
	}
	for _, defined := range key {
		c, i := t.Definition.Columns[defined], slices.Index(t.Defined, defined)
		switch {
		case i < 0:
			return t.Errorf("key column %s is not among the replicated columns; include it, or give another key", c.Name)
		case c.Long:
			return t.Errorf("key column %s is %s, which cannot be part of a key; give another key", c.Name, c.Native)
		}
		t.Key = append(t.Key, i)
	}
	return nil
}

// NaturalKey returns the columns of the primary key, or else of the first
// unique index that has no nullable column, or nil.
func (d *Definition) NaturalKey() []int {
	for _, index := range d.Indexes {
		if index.Unique && !slices.ContainsFunc(index.Columns, func(c int) bool { return d.Columns[c].Nullable }) {
			return index.Columns
		}
	}
	return nil
}

// Leads reports whether an index starts with the column.
func (d *Definition) Leads(column int) bool {
	return slices.ContainsFunc(d.Indexes, func(index Index) bool { return index.Columns[0] == column })
}

// chooseSplit defaults to a key column that an index starts with: ranges of
// any other would each scan the whole table.
func (t *Table) chooseSplit(*config.Pipeline) error {
	t.SplitColumn = -1
	splittable := func(i int) bool {
		c := t.Definition.Columns[i]
		return !c.Long && c.Type.Kind != 0 && c.Type.Kind != change.Bool
	}
	if t.Settings.SplitKey == "" {
		for _, i := range t.Key {
			if defined := t.Defined[i]; splittable(defined) && t.Definition.Leads(defined) {
				t.SplitColumn = defined
				break
			}
		}
		return nil
	}
	found, err := t.findColumns("split_key", []string{t.Settings.SplitKey}, false)
	if err != nil {
		return err
	}
	if c := t.Definition.Columns[found[0]]; !splittable(found[0]) {
		return t.Errorf("split_key %s is %s, which cannot be split into ranges; choose a number, string or date", c.Name, c.Native)
	}
	t.SplitColumn = found[0]
	return nil
}

func containsFold(names []string, name string) bool {
	return slices.ContainsFunc(names, func(n string) bool { return strings.EqualFold(n, name) })
}
