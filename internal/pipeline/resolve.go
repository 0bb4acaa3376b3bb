package pipeline

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/config"
)

// selection is a source object and the entry of the file that chose it.
type selection struct {
	Object
	entry *config.Table
}

// selectObjects matches the file's entries against the catalog. An entry that
// names a table wins over any pattern, and an earlier pattern over a later.
// Patterns match neither views nor what `except` lists. A started table is matched
// even when the source has lost it, and then has no ID.
func (p *Pipeline) selectObjects(ctx context.Context, started []change.Name) ([]selection, error) {
	objects, err := p.Source.List(ctx)
	if err != nil {
		return nil, err
	}
	byName := make(map[change.Name]Object, len(objects))
	var all, tables []change.Name
	for _, o := range objects {
		byName[o.Name], all = o, append(all, o.Name)
		if !o.View {
			tables = append(tables, o.Name)
		}
	}
	for _, name := range started {
		if _, exists := byName[name]; !exists {
			byName[name], all, tables = Object{Name: name}, append(all, name), append(tables, name)
		}
	}
	var selected []selection
	at, excepted := map[change.Name]int{}, p.excepted(tables)
	index := indexNames(all)
	for i := range p.Config.Tables {
		entry, candidates := &p.Config.Tables[i], index.candidates(p.Config.Tables[i].Name)
		if config.IsPattern(entry.Name) {
			candidates = tables
		}
		// A name does not become ambiguous because another owner takes it up.
		if !config.IsPattern(entry.Name) && len(matchNames(entry.Name, candidates)) > 1 && len(matchNames(entry.Name, started)) == 1 {
			candidates = started
		}
		names, err := selectNames(entry.Name, candidates, entry.Line, "in database "+p.Config.Source.Endpoint.Database)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			earlier, seen := at[name]
			switch {
			case excepted[name] && config.IsPattern(entry.Name):
			case !seen:
				at[name], selected = len(selected), append(selected, selection{byName[name], entry})
			case config.IsPattern(entry.Name):
			case config.IsPattern(selected[earlier].entry.Name):
				selected[earlier].entry = entry
			default:
				return nil, config.Errorf(entry.Line, "table %s is already listed on line %d; keep one entry", name, selected[earlier].entry.Line)
			}
		}
	}
	if len(selected) == 0 && len(excepted) > 0 {
		return nil, config.Errorf(p.Config.Tables[0].Line, "every table that the patterns match is under `except`; take one out of that list, or add another to `tables`")
	}
	return selected, nil
}

// Tables reads the source's catalog and applies the file to it.
func (p *Pipeline) Tables(ctx context.Context) ([]*Table, error) {
	tables, _, err := p.resolve(ctx, states{})
	return tables, err
}

// faultyTable cannot be built, though it was started or has come by itself. Of its fields,
// only the names, the settings and Follows are set.
type faultyTable struct {
	*Table
	err error
	// lasting is set when describing the table alone would not show the fault.
	lasting bool
}

// stub stands for a table that has yet to be described.
func (p *Pipeline) stub(s selection) *Table {
	names := &change.Table{Source: s.Name, Target: targetName(p.Config, s.entry, s.Name), Site: siteOf(p.Config, s.entry)}
	return &Table{Table: names, Settings: s.entry, Follows: p.Capture != nil}
}

// resolve is Tables for a pipeline with a past. One started table's fault does
// not fail it, since the others' changes must keep flowing.
func (p *Pipeline) resolve(ctx context.Context, all states) (tables []*Table, faulty []faultyTable, err error) {
	started := all.started()
	selected, err := p.selectObjects(ctx, started)
	if err != nil {
		return nil, nil, err
	}
	var objects []Object
	for _, s := range selected {
		if s.ID != 0 {
			objects = append(objects, s.Object)
		}
	}
	definitions, err := p.Source.Describe(ctx, objects)
	if err != nil {
		return nil, nil, err
	}
	// A table that a pattern has come to match is nobody's mistake in the file.
	uninvited := func(t *Table) bool {
		return len(started) > 0 && config.IsPattern(t.Settings.Name) && !slices.Contains(started, t.Source)
	}
	for _, s := range selected {
		var t *Table
		rec := all.of(s.Name).record
		if err = errGone(s.Name); s.ID != 0 {
			t, err = newTable(p.Config, s.entry, definitions[0], rec)
			definitions = definitions[1:]
		}
		switch stub := p.stub(s); {
		case err == nil:
			tables = append(tables, t)
		case slices.Contains(started, s.Name) || uninvited(stub):
			stub.Follows = stub.Follows && rec != nil && rec.Follows
			faulty = append(faulty, faultyTable{Table: stub, err: err})
		default:
			return nil, nil, err
		}
	}
	if err := checkPatternColumns(tables); err != nil {
		return nil, nil, err
	}
	taken := targetNames{}
	for _, t := range tables {
		if !uninvited(t) {
			if err := taken.add(p.Config, t); err != nil {
				return nil, nil, err
			}
		}
	}
	tables = slices.DeleteFunc(tables, func(t *Table) bool {
		err := taken.add(p.Config, t)
		if err != nil {
			faulty = append(faulty, faultyTable{Table: t, err: err, lasting: true})
		}
		return err != nil
	})
	return tables, faulty, nil
}

var errDropped = errors.New("it has been dropped or renamed on the source")

func errGone(name change.Name) error {
	return fmt.Errorf("%w; run `syphon teardown FILE %s`, and take it out of the file", errDropped, name)
}

// describeAgain rebuilds one table from the catalog as it is now.
func (p *Pipeline) describeAgain(ctx context.Context, t *Table, rec *record) (*Table, error) {
	objects, err := p.Source.List(ctx)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(objects, func(o Object) bool { return o.Name == t.Source })
	if i < 0 {
		return nil, errGone(t.Source)
	}
	definitions, err := p.Source.Describe(ctx, objects[i:i+1])
	if err != nil {
		return nil, err
	}
	return newTable(p.Config, t.Settings, definitions[0], rec)
}

// checkPatternColumns catches a misspelt column under a pattern, where each
// table may lack it but not all. A misspelt exclude would copy the column.
func checkPatternColumns(tables []*Table) error {
	checked := map[*config.Table]bool{}
	for _, t := range tables {
		entry := t.Settings
		if checked[entry] || !config.IsPattern(entry.Name) {
			continue
		}
		checked[entry] = true
		for _, name := range slices.Concat(entry.Exclude, slices.Sorted(maps.Keys(entry.Rename)), slices.Sorted(maps.Keys(entry.Types))) {
			if !slices.ContainsFunc(tables, func(t *Table) bool {
				return t.Settings == entry && (t.Definition.FindColumn(name) >= 0 || containsFold(t.known, name))
			}) {
				return config.Errorf(entry.Line, "no table that %s matches has a column %s; correct or remove it", entry.Name, name)
			}
		}
	}
	return nil
}
