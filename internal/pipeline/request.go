package pipeline

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"

	"github.com/syphon-cdc/syphon/internal/change"
)

// Restart says where a table that is started again begins.
type Restart string

const (
	// FromCopy copies the table again.
	FromCopy Restart = "copy"
	// FromNow skips the changes that are waiting, and any copy in progress.
	FromNow Restart = "now"
)

func (c control) restartFrom() Restart {
	from, _, _ := strings.Cut(c.restart, " ")
	return Restart(from)
}

// Pause stops delivery for the tables that args name, or for all. No change
// of theirs is committed to the target after it returns. Capture goes on.
func (p *Pipeline) Pause(ctx context.Context, args []string) ([]change.Name, error) {
	return p.requestFor(ctx, args, map[string]string{"paused": "1"})
}

// Resume undoes Pause, and tries stopped tables again.
func (p *Pipeline) Resume(ctx context.Context, args []string) ([]change.Name, error) {
	return p.requestFor(ctx, args, map[string]string{"paused": "", "retry": rand.Text()})
}

// Reload starts the tables again, now or at the next run, paused or not.
func (p *Pipeline) Reload(ctx context.Context, args []string, from Restart) ([]change.Name, error) {
	return p.requestFor(ctx, args, map[string]string{"paused": "", "removed": "", "restart": from.token()})
}

func (from Restart) token() string { return from.tokenOf("") }

func (from Restart) tokenOf(id string) string { return string(from) + " " + cmp.Or(id, rand.Text()) }

func (p *Pipeline) requestFor(ctx context.Context, args []string, controls map[string]string) ([]change.Name, error) {
	_, all, err := p.readState(ctx)
	if err != nil {
		return nil, err
	}
	names, err := p.tableNames(ctx, all)
	if err != nil {
		// Pausing must work while the source is down.
		if names = all.started(); len(names) == 0 {
			return nil, err
		}
		p.Log.Warn("going by the tables that have been started", "error", err)
	}
	if names, err = chooseNames(args, names, "in this pipeline"); err != nil {
		return nil, err
	}
	if controls["paused"] == "" {
		if err := refuseCutOver(all, names); err != nil {
			return nil, err
		}
	}
	return names, p.request(ctx, names, controls)
}

func refuseCutOver(all states, names []change.Name) error {
	for _, name := range names {
		if all.of(name).control.cutOver {
			return &change.TableError{Table: name, Err: errCutOver}
		}
	}
	return nil
}

// Accept is Resume for tables that a change to their columns has stopped. It holds
// only for their columns as they are now.
func (p *Pipeline) Accept(ctx context.Context, args []string) ([]change.Name, error) {
	tables, all, err := p.chooseTables(ctx, args)
	if err != nil {
		return nil, err
	}
	var entries []Entry
	for _, t := range tables {
		if altered := p.alterationOf(t, all.of(t.Source)); altered.needsReload {
			return nil, &change.TableError{Table: t.Source, Err: errors.New(altered.refusal)}
		}
		entries = append(entries, Entry{Key: keyOf(controlPrefix, t.Source, "accept"), Value: p.outline(t)})
	}
	if err := p.Target.Request(ctx, entries); err != nil {
		return nil, err
	}
	return p.Resume(ctx, args)
}

// chooseTables builds the tables that a command's arguments name, or all.
func (p *Pipeline) chooseTables(ctx context.Context, args []string) ([]*Table, states, error) {
	_, all, err := p.readState(ctx)
	if err != nil {
		return nil, nil, err
	}
	tables, faulty, err := p.resolve(ctx, all)
	if err != nil {
		return nil, nil, err
	}
	names := namesOf(tables)
	for _, t := range faulty {
		names = append(names, t.Source)
	}
	if names, err = chooseNames(args, names, "in this pipeline"); err != nil {
		return nil, nil, err
	}
	for _, t := range faulty {
		if slices.Contains(names, t.Source) {
			return nil, nil, &change.TableError{Table: t.Source, Err: errors.New(t.err.Error())}
		}
	}
	return slices.DeleteFunc(tables, func(t *Table) bool { return !slices.Contains(names, t.Source) }), all, nil
}

func (p *Pipeline) tableNames(ctx context.Context, all states) ([]change.Name, error) {
	selected, err := p.selectObjects(ctx, all.started())
	var names []change.Name
	for _, s := range selected {
		names = append(names, s.Name)
	}
	return names, err
}

func (p *Pipeline) request(ctx context.Context, names []change.Name, controls map[string]string) error {
	var entries []Entry
	for _, name := range names {
		for item, value := range controls {
			entries = append(entries, Entry{Key: keyOf(controlPrefix, name, item), Value: value})
		}
		if controls["restart"] != "" {
			// Whatever stopped the table is of no more interest.
			entries = append(entries, Entry{Key: keyOf(tablePrefix, name, "trouble")})
		}
	}
	return p.Target.Request(ctx, entries)
}
