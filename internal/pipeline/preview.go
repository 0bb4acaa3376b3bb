package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/config"
)

// MaxPreview is the most tables that Preview takes at once.
const MaxPreview = 100

// TablePreview is what the file would make of a table.
type TablePreview struct {
	Table   string `json:"table"`
	Target  string `json:"target"`
	Rows    int64  `json:"estimated_rows"`
	View    bool   `json:"view"`
	Follows bool   `json:"follows"`
	// Key has the source's names.
	Key []string `json:"key"`
	// Columns has all of the source's, even when there is an Error.
	Columns []ColumnPreview `json:"columns"`
	// DDL is empty for a stream of events, and when there is an Error.
	DDL   string `json:"ddl"`
	Error string `json:"error,omitempty"`
}

// ColumnPreview is a column of the source. For one that is Readable but not Included,
// Target and TargetType say what it would become.
type ColumnPreview struct {
	Name string `json:"name"`
	// SourceType is the base type, with its size.
	SourceType string `json:"source_type"`
	Nullable   bool   `json:"nullable"`
	Included   bool   `json:"included"`
	Readable   bool   `json:"readable"`
	Target     string `json:"target"`
	TargetType string `json:"target_type"`
}

// Draft is how a target would create a table.
type Draft struct {
	// Types has one for each column.
	Types      []string
	Statements []string
}

// Drafter needs no connection. It gives the Types even when it refuses the table.
type Drafter func(*change.Table) (Draft, error)

// Preview describes the tables, each named exactly as owner.name, and no others. The
// fault of one table, or of its entry, is in its Error. It does not use the target.
func (p *Pipeline) Preview(ctx context.Context, names []string, draft Drafter) ([]TablePreview, error) {
	if len(names) > MaxPreview {
		return nil, config.Errorf(0, "%d tables are too many to preview at once; ask for at most %d", len(names), MaxPreview)
	}
	objects, err := p.Source.List(ctx)
	if err != nil {
		return nil, err
	}
	entries, faults := p.entriesOf(objects)
	byName := make(map[string]Object, len(objects))
	for _, o := range objects {
		byName[o.Name.String()] = o
	}
	var wanted []Object
	for _, name := range names {
		if o, exists := byName[name]; exists && !slices.Contains(wanted, o) {
			wanted = append(wanted, o)
		}
	}
	definitions, err := p.describeEach(ctx, wanted, faults)
	if err != nil {
		return nil, err
	}
	previews := make([]TablePreview, len(names))
	for i, name := range names {
		v := &previews[i]
		*v = TablePreview{Table: name, Key: []string{}, Columns: []ColumnPreview{}}
		o, exists := byName[name]
		switch {
		case !exists:
			err = fmt.Errorf("there is no table %s in database %s; choose another", name, p.Config.Source.Endpoint.Database)
		case definitions[o.Name] == nil:
			err = faults[o.Name]
		default:
			err = cmp.Or(p.fillPreview(v, entries[o.Name], definitions[o.Name], draft), faults[o.Name])
		}
		if err != nil {
			v.DDL, v.Error = "", withoutLine(err)
		}
	}
	return previews, nil
}

// withoutLine is for a person who is not looking at the file.
func withoutLine(err error) string {
	if e, ok := errors.AsType[*config.Error](err); ok {
		return e.Message
	}
	return err.Error()
}

// entriesOf chooses as selectObjects does, but goes on after a fault.
func (p *Pipeline) entriesOf(objects []Object) (map[change.Name]*config.Table, map[change.Name]error) {
	var all, tables []change.Name
	for _, o := range objects {
		if all = append(all, o.Name); !o.View {
			tables = append(tables, o.Name)
		}
	}
	entries, faults, index := map[change.Name]*config.Table{}, map[change.Name]error{}, indexNames(all)
	excepted := p.excepted(tables)
	for i := range p.Config.Tables {
		entry := &p.Config.Tables[i]
		pattern, candidates := config.IsPattern(entry.Name), tables
		if !pattern {
			candidates = index.candidates(entry.Name)
		}
		found := matchNames(entry.Name, candidates)
		for _, name := range found {
			switch earlier := entries[name]; {
			case pattern && excepted[name]:
			case earlier == nil, !pattern && config.IsPattern(earlier.Name):
				entries[name] = entry
			case !pattern:
				faults[name] = fmt.Errorf("table %s is listed twice; keep one entry", name)
			}
			if !pattern && len(found) > 1 {
				_, faults[name] = selectNames(entry.Name, found, 0, "")
			}
		}
	}
	taken := targetNames{}
	for _, o := range objects {
		if entry := entries[o.Name]; entry != nil {
			faults[o.Name] = cmp.Or(faults[o.Name], taken.add(p.Config, p.stub(selection{o, entry})))
		}
	}
	return entries, faults
}

// describeEach leaves out, and adds to faults, an object that cannot be described.
func (p *Pipeline) describeEach(ctx context.Context, objects []Object, faults map[change.Name]error) (map[change.Name]*Definition, error) {
	described := map[change.Name]*Definition{}
	definitions, err := p.Source.Describe(ctx, objects)
	switch {
	case err == nil:
		for _, def := range definitions {
			described[def.Name] = def
		}
	case len(objects) == 0, change.IsTransient(err), ctx.Err() != nil:
		return nil, err
	case len(objects) == 1:
		faults[objects[0].Name] = err
	default:
		for half := range slices.Chunk(objects, (len(objects)+1)/2) {
			more, err := p.describeEach(ctx, half, faults)
			if err != nil {
				return nil, err
			}
			maps.Copy(described, more)
		}
	}
	return described, nil
}

// fillPreview takes a nil entry for a table that the file does not choose.
func (p *Pipeline) fillPreview(v *TablePreview, entry *config.Table, def *Definition, draft Drafter) error {
	v.Rows, v.View = def.Rows, def.View
	if entry == nil {
		p.sketch(v, &config.Table{Trim: new(false)}, def, draft)
		return fmt.Errorf("no entry of `tables` chooses %s, and a pattern never chooses a view or what `except` lists; add one that names it", def.Name)
	}
	p.sketch(v, entry, def, draft)
	t, err := newTable(p.Config, entry, def, nil)
	if err != nil {
		return err
	}
	v.Follows = t.Follows
	d, err := draft(t.written)
	if len(d.Statements) > 0 {
		v.DDL = strings.Join(d.Statements, ";\n") + ";\n"
	}
	return err
}

// sketch fills in the names, the columns and the key. It passes over whatever is at
// fault in the entry.
func (p *Pipeline) sketch(v *TablePreview, entry *config.Table, def *Definition, draft Drafter) {
	find := func(names []string) (found []int) {
		for _, name := range names {
			if i := def.FindColumn(name); i >= 0 && !slices.Contains(found, i) {
				found = append(found, i)
			}
		}
		return found
	}
	byColumn := func(values map[string]string) map[int]string {
		found := map[int]string{}
		for name, value := range values {
			found[def.FindColumn(name)] = strings.TrimSpace(value)
		}
		return found
	}
	chosen, excluded, key := find(entry.Columns), find(entry.Exclude), find(entry.Key)
	renames, types := byColumn(entry.Rename), byColumn(entry.Types)
	if len(entry.Key) == 0 {
		key = def.NaturalKey()
	}
	for _, i := range key {
		v.Key = append(v.Key, def.Columns[i].Name)
	}
	whole := &change.Table{Source: def.Name, Target: targetName(p.Config, entry, def.Name)}
	var readable []int
	for i, c := range def.Columns {
		column := ColumnPreview{
			Name: c.Name, SourceType: c.declared(), Nullable: c.Nullable, Readable: c.Type.Kind != 0,
			Included: (entry.Columns == nil || slices.Contains(chosen, i)) && !slices.Contains(excluded, i),
		}
		if column.Readable {
			if slices.Contains(key, i) {
				whole.Key = append(whole.Key, len(readable))
			}
			column.Target, readable = identifier(p.Config, c.Name, renames[i]), append(readable, i)
			whole.Columns = append(whole.Columns, change.Column{
				Source: c.Name, Target: column.Target, Type: c.delivered(*entry.Trim), Nullable: c.Nullable, TargetType: types[i], Native: c.Native,
			})
		}
		v.Columns = append(v.Columns, column)
	}
	d, _ := draft(whole) // only the table as it is written can be at fault
	for n, i := range readable {
		v.Columns[i].TargetType = d.Types[n]
	}
	v.Target = whole.Target.String()
}

// declared spells the column's type as the source's DDL would.
func (c *ColumnDefinition) declared() string {
	switch {
	case c.Native == "numeric", c.Native == "decimal":
		return fmt.Sprintf("%s(%d,%d)", c.Native, c.Type.Precision, c.Type.Scale)
	case c.Native == "binary", c.Native == "varbinary":
		return fmt.Sprintf("%s(%d)", c.Native, c.Size)
	case c.Type.Length > 0:
		return fmt.Sprintf("%s(%d)", c.Native, c.Type.Length)
	}
	return c.Native
}
