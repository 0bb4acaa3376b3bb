package pipeline

import (
	"context"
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
// Patterns do not match views.
func (p *Pipeline) selectObjects(ctx context.Context) ([]selection, error) {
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
	var selected []selection
	at := map[change.Name]int{}
	for i := range p.Config.Tables {
		entry, candidates := &p.Config.Tables[i], all
		if config.IsPattern(entry.Name) {
			candidates = tables
		}
		names, err := selectNames(entry.Name, candidates, entry.Line, "in database "+p.Config.Source.Endpoint.Database)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			earlier, seen := at[name]
			switch {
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
	return selected, nil
}

// Tables reads the source's catalog and applies the file to it.
func (p *Pipeline) Tables(ctx context.Context) ([]*Table, error) {
	selected, err := p.selectObjects(ctx)
	if err != nil {
		return nil, err
	}
	objects := make([]Object, len(selected))
	for i, s := range selected {
		objects[i] = s.Object
	}
	definitions, err := p.Source.Describe(ctx, objects)
	if err != nil {
		return nil, err
	}
	tables := make([]*Table, len(selected))
	for i, s := range selected {
		if tables[i], err = newTable(p.Config, s.entry, definitions[i]); err != nil {
			return nil, err
		}
	}
	if err := checkPatternColumns(tables); err != nil {
		return nil, err
	}
	return tables, checkTableNames(p.Config, tables)
}

// describeAgain rebuilds one table from the catalog as it is now.
func (p *Pipeline) describeAgain(ctx context.Context, t *Table) (*Table, error) {
	objects, err := p.Source.List(ctx)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(objects, func(o Object) bool { return o.Name == t.Source })
	if i < 0 {
		return nil, fmt.Errorf("the source no longer has this table; remove it from the file and run `syphon teardown FILE %s`", t.Source)
	}
	definitions, err := p.Source.Describe(ctx, objects[i:i+1])
	if err != nil {
		return nil, err
	}
	return newTable(p.Config, t.Settings, definitions[0])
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
			if !slices.ContainsFunc(tables, func(t *Table) bool { return t.Settings == entry && t.Definition.FindColumn(name) >= 0 }) {
				return config.Errorf(entry.Line, "no table that %s matches has a column %s; correct or remove it", entry.Name, name)
			}
		}
	}
	return nil
}
