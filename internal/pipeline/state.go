package pipeline

import (
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/syphon-cdc/syphon/internal/change"
)

// The entries of a pipeline's state. T is a table's owner and name, each
// escaped as a URL path segment.
//
//	heartbeat           when a running process last said so
//	source              the address of the source that was last read
//	copy_hooks          set from before_copy until after_copy
//	control/T/paused    set by pause
//	control/T/retry     a new token from each resume
//	control/T/restart   a Restart and a new token, from each reload
//	control/T/removed   set by teardown
//	table/T/record      a record, as JSON
//	table/T/position    the capture's Position
//	table/T/chunk/N     the rows in range N, once it is copied
//	table/T/trouble     a trouble, as JSON
//
// Commands write the controls, and only the running process writes the rest.
const (
	heartbeatKey  = "heartbeat"
	sourceKey     = "source"
	copyHooksKey  = "copy_hooks"
	controlPrefix = "control/"
	tablePrefix   = "table/"
)

const recordFormat = 1

type phase string

const (
	phaseCopying phase = "copying"
	phaseCopied  phase = "copied"
)

// record is written when a table is started, and at the end of its copy.
type record struct {
	Format int    `json:"format"`
	Phase  phase  `json:"phase"`
	Shape  string `json:"shape"`
	Target string `json:"target"`
	// Restart is the control that this start answered.
	Restart string `json:"restart,omitempty"`
	// Merged is set for a merge table. Kept is set for any other that had rows
	// when it was started without a copy. Neither is ours to empty.
	Merged bool `json:"merged,omitempty"`
	Kept   bool `json:"kept,omitempty"`
	// Unswept is set once a merge table has been copied again over a gap.
	Unswept bool `json:"unswept,omitempty"`
	// SplitKey is the column that Ranges divide.
	SplitKey string  `json:"split_key,omitempty"`
	Ranges   []Range `json:"ranges,omitempty"`
	// Rows is the estimate while copying, and the count afterwards.
	Rows    int64 `json:"rows"`
	Follows bool  `json:"follows,omitempty"`
	// Gap outlives its cause, which may be undone, until a restart.
	Gap string `json:"gap,omitempty"`
}

// trouble is why a table is not moving.
type trouble struct {
	Error   string `json:"error"`
	Stopped bool   `json:"stopped,omitempty"`
	Row     bool   `json:"row,omitempty"`
}

// control is what commands have asked for one table.
type control struct {
	paused, removed bool
	retry, restart  string
}

// tableState is all that is stored about one table.
type tableState struct {
	name     change.Name
	control  control
	record   *record // nil until the table is started
	position Position
	chunks   map[int]int64
	trouble  *trouble
	// emptied is not stored. Check sets it for the stage of that name.
	emptied bool
}

// starting reports whether the table is to be started, or started again.
func (s *tableState) starting() bool {
	return s.record == nil || s.control.removed || s.control.restart != "" && s.control.restart != s.record.Restart
}

func (s *tableState) copiedRows() (rows int64) {
	for _, n := range s.chunks {
		rows += n
	}
	return rows
}

func keyOf(prefix string, name change.Name, item string) string {
	return prefix + url.PathEscape(name.Schema) + "/" + url.PathEscape(name.Table) + "/" + item
}

func (s *tableState) entry(item, value string) Entry {
	return Entry{Key: keyOf(tablePrefix, s.name, item), Value: value}
}

func (s *tableState) chunkEntry(n int, value string) Entry {
	return s.entry("chunk/"+strconv.Itoa(n), value)
}

// replace returns the entries that store rec and forget the copy's chunks.
func (s *tableState) replace(rec *record) []Entry {
	entries := []Entry{s.entry("record", marshal(rec))}
	for n := range s.chunks {
		entries = append(entries, s.chunkEntry(n, ""))
	}
	return entries
}

// erase returns the entries that forget the table, but for its controls.
func (s *tableState) erase() []Entry {
	return append(s.replace(nil), s.entry("position", ""), s.entry("trouble", ""))
}

// marshal gives "" for nil, which removes the entry.
func marshal[T record | trouble](v *T) string {
	if v == nil {
		return ""
	}
	data, err := json.Marshal(v)
	if err != nil {
		panic(err) // both types hold only strings, numbers and booleans
	}
	return string(data)
}

// states is a pipeline's state by table.
type states map[change.Name]*tableState

// of never returns nil.
func (all states) of(name change.Name) *tableState {
	if all[name] == nil {
		all[name] = &tableState{name: name, chunks: map[int]int64{}}
	}
	return all[name]
}

// started lists the tables that have a record, in order.
func (all states) started() []change.Name {
	var names []change.Name
	for name, s := range all {
		if s.record != nil && !s.control.removed {
			names = append(names, name)
		}
	}
	slices.SortFunc(names, compareNames)
	return names
}

func compareNames(a, b change.Name) int { return strings.Compare(a.String(), b.String()) }

func parseStates(entries map[string]string) (states, error) {
	all := states{}
	for key, value := range entries {
		if key == heartbeatKey || key == sourceKey || key == copyHooksKey {
			continue
		}
		if err := all.parse(key, value); err != nil {
			return nil, fmt.Errorf("the pipeline's state has an entry %q that this version cannot read (%w); use the version that wrote it", key, err)
		}
	}
	return all, nil
}

func (all states) parse(key, value string) error {
	parts := strings.SplitN(key, "/", 5)
	if len(parts) < 4 {
		return fmt.Errorf("%d parts in its key", len(parts))
	}
	schema, err := url.PathUnescape(parts[1])
	if err != nil {
		return err
	}
	table, err := url.PathUnescape(parts[2])
	if err != nil {
		return err
	}
	s := all.of(change.Name{Schema: schema, Table: table})
	switch item := parts[0] + "/" + parts[3]; item {
	case "control/paused":
		s.control.paused = true
	case "control/removed":
		s.control.removed = true
	case "control/retry":
		s.control.retry = value
	case "control/restart":
		s.control.restart = value
	case "table/position":
		s.position = Position(value)
	case "table/trouble":
		s.trouble = &trouble{}
		return json.Unmarshal([]byte(value), s.trouble)
	case "table/record":
		s.record = &record{}
		if err := json.Unmarshal([]byte(value), s.record); err != nil {
			return err
		}
		if s.record.Format != recordFormat {
			return fmt.Errorf("format %d", s.record.Format)
		}
	case "table/chunk":
		n, err := strconv.Atoi(parts[len(parts)-1])
		if err != nil {
			return err
		}
		s.chunks[n], err = strconv.ParseInt(value, 10, 64)
		return err
	default:
		return fmt.Errorf("unknown item %s", item)
	}
	return nil
}
