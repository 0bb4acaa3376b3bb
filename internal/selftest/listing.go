package selftest

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"sync"
)

// Listing is what dbcc log printed of a run's scratch tables, a transaction at a time. It
// has no row of any other table.
type Listing struct {
	Text []byte
	// Fault, if set, is why Text may lack what it should have.
	Fault error
}

// These bound a listingSieve's memory. The cases write far less.
const mostInListing, mostInRecord, mostSessions = 16 << 20, 256 << 10, 10_000

// lastSystemObject is the greatest id that a system table can have.
const lastSystemObject = 255

// These are looser than the parser's reading, which may be what is wrong.
var (
	recordStart = regexp.MustCompile(`^\s*([A-Za-z]\w*)\s*\( *(\d+, *\d+) *\)\s*sessionid *= *(\d+, *\d+)`)
	listingEnd  = regexp.MustCompile(`(?i)^\s*(total number of log records|dbcc execution completed|log scan definition)`)
	dumpLine    = regexp.MustCompile(`(?m)^\s*[0-9a-fA-Fx]+ *\( *\d+\):`)
	objectField = regexp.MustCompile(`objid *= *(\d+)`)
	opField     = regexp.MustCompile(`\bop *= *\d`)
)

// listingSieve is written the text of dbcc log, which has everyone's rows, and keeps that
// of the scratch tables. It does without the parser, and drops whatever it is unsure of.
//
// It keeps each record that names a scratch table. Those that name no table go with them
// if their transaction names no table of the user's.
type listingSieve struct {
	mu      sync.Mutex
	scratch map[int]bool
	// names has those of the records of scratch tables, since the last dismiss.
	names map[string]bool

	line []byte
	// record is the one being read, or nil between two.
	record *listedRecord
	// open has the transactions whose end has not been seen, and held the size of their records.
	open map[string]*listedSession
	held int

	kept []byte
	// places has those of the records in kept, since reads overlap.
	places       map[string]bool
	written, cut bool
}

type listedRecord struct {
	name, place, session string
	text                 []byte
	ours                 bool
}

type listedSession struct {
	records       []*listedRecord
	ours, foreign bool
}

func newListingSieve() *listingSieve {
	return &listingSieve{scratch: map[int]bool{}, names: map[string]bool{}, open: map[string]*listedSession{}, places: map[string]bool{}}
}

// admit adds a scratch table, by its id.
func (s *listingSieve) admit(id int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.scratch[id] = true
}

// dismiss comes before the tables are dropped, after which the user's may get their ids.
func (s *listingSieve) dismiss() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.takeLine()
	s.endRecord()
	for id := range s.open {
		s.settle(id)
	}
	clear(s.scratch)
	clear(s.names)
}

func (s *listingSieve) saw(name string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.names[name]
}

func (s *listingSieve) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.written = true
	for line := range bytes.Lines(p) {
		if len(s.line) <= mostInRecord {
			s.line = append(s.line, line...)
		}
		if line[len(line)-1] == '\n' {
			s.takeLine()
		}
	}
	return len(p), nil
}

func (s *listingSieve) takeLine() {
	line := s.line
	s.line = s.line[:0]
	if m := recordStart.FindSubmatch(line); m != nil {
		s.endRecord()
		s.record = &listedRecord{name: string(m[1]), place: string(m[2]), session: string(m[3])}
	} else if listingEnd.Match(line) {
		s.endRecord()
	}
	if s.record != nil && len(s.record.text) <= mostInRecord {
		s.record.text = append(s.record.text, line...)
	}
}

func (s *listingSieve) endRecord() {
	r := s.record
	if s.record = nil; r == nil || s.places[r.place] {
		return
	}
	if len(s.open) == mostSessions || s.held > mostInListing {
		clear(s.open)
		s.held, s.cut = 0, true
	}
	session := s.open[r.session]
	if session == nil {
		session = new(listedSession)
		s.open[r.session] = session
	}
	switch id, sure := r.object(); {
	case sure && s.scratch[id]:
		r.ours, session.ours, s.names[r.name] = true, true, true
		fallthrough
	case sure && id == 0 && !session.foreign:
		session.records, s.held = append(session.records, r), s.held+len(r.text)
	case !sure || id > lastSystemObject:
		session.foreign = true
	}
	if r.name == "ENDXACT" || r.name == "CHECKPOINT" {
		s.settle(r.session)
	}
}

// object returns the id that the record names, or 0. It is not sure of a text that may run
// on into a record whose start was not recognised, or whose row looks like fields.
func (r *listedRecord) object() (id int, sure bool) {
	fields := r.text
	if at := dumpLine.FindIndex(fields); at != nil {
		fields = fields[:at[0]]
	}
	unbroken := bytes.ReplaceAll(r.text, []byte("\n"), nil)
	m, named := objectField.FindSubmatch(fields), bytes.Count(unbroken, []byte("objid"))
	switch {
	case len(r.text) > mostInRecord, len(opField.FindAll(r.text, 2)) != 1, named > 1:
		return 0, false
	case m == nil:
		return 0, named == 0
	}
	id, err := strconv.Atoi(string(m[1]))
	return id, err == nil
}

func (s *listingSieve) settle(id string) {
	session := s.open[id]
	delete(s.open, id)
	for _, r := range session.records {
		s.held -= len(r.text)
		switch {
		case s.places[r.place], !r.ours && (!session.ours || session.foreign):
		case len(s.kept)+len(r.text) > mostInListing:
			s.cut = true
		default:
			s.kept, s.places[r.place] = append(s.kept, r.text...), true
		}
	}
}

// finish returns nil if nothing was listed.
func (s *listingSieve) finish() *Listing {
	if s.dismiss(); !s.written {
		return nil
	}
	l := &Listing{Text: slices.Clip(s.kept)}
	if len(l.Text) == 0 {
		l.Fault = errors.New("nothing that dbcc log printed could be told to be about a scratch table, so nothing was saved")
	} else if s.cut {
		l.Fault = fmt.Errorf("it lacks some records, since at most %d MB are kept", mostInListing>>20)
	}
	return l
}
