package pipeline

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/syphon-cdc/syphon/internal/change"
)

// The entries of a pipeline's state. T is a table's owner and name, each
// escaped as a URL path segment.
//
//	heartbeat           when a running process last said so
//	source              the address of the source that was last read
//	capture             how it was read
//	log                 the LogReport of the last run, as JSON
//	copy_hooks          set from before_copy until after_copy
//	control///cutover   when the pipeline was cut over
//	control/T/paused    set by pause
//	control/T/retry     a new token from each resume
//	control/T/restart   a Restart and a new token, from each reload
//	control/T/removed   set by teardown
//	control/T/accept    the outline that resume --accept was given for
//	control/T/tracking  a token, while the keys that change are to be noted
//	control/T/prepared  what a full comparison under that token was of
//	control/T/audit     a token that asks for a look for lost changes
//	control/T/repair/R  a keyList to read again, until that is done
//	table/T/listed      set for a table that a pattern with start: now matched at first
//	table/T/record      a record, as JSON
//	table/T/position    the capture's Position
//	table/T/ahead       the last change, or beat, that the target may have had early
//	table/T/chunk/N     the rows in range N, once it is copied
//	table/T/replaced/N  the values with replaced characters, in range N or "later"
//	table/T/trouble     a trouble, as JSON
//	table/T/doubt       a doubt, as JSON, until the table is repaired
//	table/T/stubborn    set while its sentinels differ in spite of a repair
//	table/T/audited     the last audit token that was answered
//	table/T/verdict     the Verdict of the last scheduled comparison, as JSON
//	~aside/T/K          an aside, as JSON, for the row whose key has digest K
//	~changed/T/R/N      a keyList of keys that changed under tracking token R
//
// Commands write the controls, and the running process the rest, but for a doubt,
// verdict or trouble that a command settles or raises. All that a table has is in
// the format of its record.
const (
	heartbeatKey  = "heartbeat"
	sourceKey     = "source"
	captureKey    = "capture"
	reportKey     = "log"
	holdKey       = "holds_log"
	copyHooksKey  = "copy_hooks"
	controlPrefix = "control/"
	tablePrefix   = "table/"
	changedPrefix = NotePrefix + "changed/"
	// AsidePrefix starts the keys of the rows that are set aside, which a target
	// shows to its users as a view.
	AsidePrefix = NotePrefix + "aside/"
)

const recordFormat = 1

type phase string

const (
	phaseCopying phase = "copying"
	phaseCopied  phase = "copied"
)

// record is written when a table is started, and at the end of its copy.
type record struct {
	Format int         `json:"format"`
	Phase  phase       `json:"phase"`
	Shape  string      `json:"shape"`
	Target string      `json:"target"`
	Site   change.Site `json:"site,omitzero"`
	// Columns are those that are replicated. Omitted names the source's others,
	// and Gone those that it once had.
	Columns []storedColumn `json:"columns"`
	Omitted []string       `json:"omitted,omitempty"`
	Gone    []string       `json:"gone,omitempty"`
	Keyless bool           `json:"keyless,omitempty"`
	// Technical are the columns that the target has besides.
	Technical []storedColumn `json:"technical,omitempty"`
	// Started tells this start from any other.
	Started time.Time `json:"started"`
	// Uncopied is set for a start without a copy, and Again when the table may
	// hold rows of an earlier start.
	Uncopied bool `json:"uncopied,omitempty"`
	Again    bool `json:"again,omitempty"`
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

// doubt is why a table is to be repaired.
type doubt struct {
	Doubt
	// Token tells it from one that is raised during the repair.
	Token string `json:"token"`
}

// with returns the doubt that takes the place of d, which may be nil, when another
// is raised. It keeps whatever either says of the repair, and the graver cause.
func (d *doubt) with(next Doubt) *doubt {
	if d != nil {
		if !d.Faint && (d.Emptied || !next.Emptied) {
			next.Cause = d.Cause
		}
		next.Emptied, next.Faint = next.Emptied || d.Emptied, next.Faint && d.Faint
		next.Refill, next.Clashed, next.Reload = next.Refill || d.Refill, next.Clashed || d.Clashed, next.Reload || d.Reload
	}
	return &doubt{Doubt: next, Token: rand.Text()}
}

// control is what commands have asked for one table. A change to it sends the
// table back to its supervisor.
type control struct {
	paused, removed, cutOver bool
	retry, restart, accept   string
}

// errands are the controls that a table sees to as it goes.
type errands struct {
	tracking, prepared, audit string
	// repairs holds each keyList by its entry's key.
	repairs map[string]string
}

// tableState is all that is stored about one table.
type tableState struct {
	name     change.Name
	control  control
	record   *record // nil until the table is started
	position Position
	chunks   map[int]int64
	trouble  *trouble
	errands  errands
	ahead    int64
	replaced map[string]int64
	doubt    *doubt
	stubborn bool
	listed   bool
	audited  string
	verdict  *Verdict
	// emptied is not stored. Check sets it for the stage of that name.
	emptied bool
}

// starting reports whether the table is to be started, or started again.
func (s *tableState) starting() bool {
	return s.record == nil || s.control.removed || s.control.restart != "" && s.control.restart != s.record.Restart
}

// copied reports whether the table has been started, and its copy is done.
func (s *tableState) copied() bool { return !s.starting() && s.record.Phase == phaseCopied }

// captured reports whether the table's changes should have been captured all along.
func (s *tableState) captured() bool { return !s.starting() && s.record.Follows }

// stopped says why the table was stopped, if it was.
func (s *tableState) stopped() string {
	switch {
	case !s.starting() && s.record.Gap != "":
		return s.record.Gap
	case s.trouble != nil && s.trouble.Stopped:
		return s.trouble.Error
	}
	return ""
}

func sum[K comparable](counts map[K]int64) (total int64) {
	for _, n := range counts {
		total += n
	}
	return total
}

func (s *tableState) copiedRows() int64 { return sum(s.chunks) }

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
	entries := s.replace(nil)
	for _, item := range []string{"position", "trouble", "ahead", "doubt", "stubborn", "verdict"} {
		entries = append(entries, s.entry(item, ""))
	}
	for part := range s.replaced {
		entries = append(entries, s.entry("replaced/"+part, ""))
	}
	return entries
}

// marshal gives "" for nil, which removes the entry.
func marshal[T record | trouble | doubt | Verdict | keyList | aside | LogReport](v *T) string {
	if v == nil {
		return ""
	}
	data, err := json.Marshal(v)
	if err != nil {
		panic(err) // none holds a value that JSON lacks
	}
	return string(data)
}

// states is a pipeline's state by table.
type states map[change.Name]*tableState

// wholePipeline stands for a table in the key of a control that holds for all.
var wholePipeline change.Name

// of never returns nil.
func (all states) of(name change.Name) *tableState {
	if all[name] == nil {
		cutOver := all[wholePipeline] != nil && all[wholePipeline].control.cutOver
		all[name] = &tableState{name: name, control: control{cutOver: cutOver}, chunks: map[int]int64{}, replaced: map[string]int64{}, errands: errands{repairs: map[string]string{}}}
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
		if slices.Contains([]string{heartbeatKey, sourceKey, captureKey, reportKey, holdKey, copyHooksKey}, key) {
			continue
		}
		if err := all.parse(key, value); err != nil {
			return nil, unreadable(key, err)
		}
	}
	return all, nil
}

func unreadable(key string, err error) error {
	return fmt.Errorf("the pipeline's state has an entry %q that this version cannot read (%w); use the version that wrote it", key, err)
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
	case "control/accept":
		s.control.accept = value
	case "control/cutover":
		for _, each := range all {
			each.control.cutOver = true
		}
	case "table/listed":
		s.listed = true
	case "control/tracking":
		s.errands.tracking = value
	case "control/prepared":
		s.errands.prepared = value
	case "control/audit":
		s.errands.audit = value
	case "control/repair":
		s.errands.repairs[key] = value
	case "table/ahead":
		s.ahead, err = strconv.ParseInt(value, 10, 64)
		return err
	case "table/replaced":
		s.replaced[parts[len(parts)-1]], err = strconv.ParseInt(value, 10, 64)
		return err
	case "table/doubt":
		return json.Unmarshal([]byte(value), &s.doubt)
	case "table/verdict":
		return json.Unmarshal([]byte(value), &s.verdict)
	case "table/stubborn":
		s.stubborn = true
	case "table/audited":
		s.audited = value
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
