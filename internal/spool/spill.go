package spool

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
)

// spill is the part of an open transaction that is on disk. It is cut into files
// of about a segment, so that Commit can free each once it is copied. No file is
// kept open.
type spill struct {
	files  []spillFile
	frames int
	last   Position // no spilled record is above it
	undone []undone
}

type spillFile struct{ number, size int64 }

// undone is a range of positions discarded from the first frames of a spill.
type undone struct {
	from, to Position
	frames   int
}

func (p *spill) undo(from, to []byte) {
	if p.frames == 0 || string(from) > string(p.last) {
		return
	}
	u := undone{Position(from), min(Position(to), p.last), p.frames}
	// Rolling back to the same savepoint again, or an earlier one, takes no more memory.
	n := len(p.undone)
	for n > 0 && p.undone[n-1].from >= u.from && p.undone[n-1].to <= u.to {
		n--
	}
	p.undone = append(p.undone[:n], u)
}

// undoFilter tells which records were undone. They must be offered in order.
type undoFilter struct {
	ahead   []undone // sorted by from
	reached []undone
}

func (f *undoFilter) drops(at []byte, frame int) bool {
	for len(f.ahead) > 0 && string(f.ahead[0].from) <= string(at) {
		f.reached, f.ahead = append(f.reached, f.ahead[0]), f.ahead[1:]
	}
	for n := len(f.reached); n > 0; n-- {
		if u := f.reached[n-1]; frame < u.frames && string(at) <= string(u.to) {
			return true
		}
		f.reached = f.reached[:n-1]
	}
	return false
}

// spillBuffer moves the entries in memory to disk.
func (t *Tx) spillBuffer() error {
	if len(t.buf) == 0 {
		return nil
	}
	if err := t.spillFrame(t.last, t.buf); err != nil {
		return err
	}
	t.s.open.size.Add(-int64(len(t.buf)))
	t.buf = t.buf[:0]
	return nil
}

// spillLarge adds a record that no buffer may hold.
func (t *Tx) spillLarge(at, record []byte) error {
	if err := t.spillBuffer(); err != nil {
		return err
	}
	tail := le.AppendUint32(nil, uint32(entrySize(at, record)))
	return t.spillFrame(at, appendEntryHead(nil, at, record), record, tail)
}

// spillFrame writes entries, none above last, as one frame.
func (t *Tx) spillFrame(last []byte, pieces ...[]byte) error {
	s, p := t.s, &t.spill
	s.writing.Lock()
	defer s.writing.Unlock()
	if err := s.writable(); err != nil {
		return err
	}
	if n := len(p.files); n == 0 || p.files[n-1].size >= s.segmentSize {
		s.open.spillFiles++
		p.files = append(p.files, spillFile{number: s.open.spillFiles})
	}
	file := &p.files[len(p.files)-1]
	size, err := s.appendSpill(*file, pieces)
	if err != nil {
		return s.rollBack(err)
	}
	file.size += size
	p.frames++
	p.last = Position(last)
	s.open.size.Add(size)
	return nil
}

func (s *Spool) appendSpill(file spillFile, pieces [][]byte) (size int64, err error) {
	f, err := os.OpenFile(s.dir.spill(file.number), os.O_WRONLY|os.O_CREATE, fileMode)
	if err != nil {
		return 0, err
	}
	start := make([]byte, frameHead)
	sealFrame(start, seed(uint32(file.number), file.size), 0, pieces...)
	for _, b := range append([][]byte{start}, pieces...) {
		if _, err := s.disk.writeAt(f, b, file.size+size); err != nil {
			return 0, errors.Join(err, f.Truncate(file.size), f.Close())
		}
		size += int64(len(b))
	}
	return size, f.Close()
}

// replaySpill emits the spilled records that survive, removing files as it goes.
func (t *Tx) replaySpill(each func([]byte)) error {
	p := &t.spill
	slices.SortFunc(p.undone, func(a, b undone) int { return strings.Compare(string(a.from), string(b.from)) })
	filter := undoFilter{ahead: p.undone}
	var w window
	frame := 0
	emit := func(entries []byte) error {
		for len(entries) > 0 {
			var at, record []byte
			if at, record, entries = cutEntry(entries); filter.drops(at, frame) {
				continue
			}
			if err := t.emit(record, each); err != nil {
				return err
			}
		}
		frame++
		return nil
	}
	for len(p.files) > 0 {
		if err := t.s.readSpill(p.files[0], &w, emit); err != nil {
			return err
		}
		t.dropSpillFile()
	}
	return nil
}

// readSpill calls emit with the content of each frame.
func (s *Spool) readSpill(file spillFile, w *window, emit func(entries []byte) error) error {
	if file.size == 0 {
		return nil // its first write failed
	}
	f, err := os.Open(s.dir.spill(file.number))
	if errors.Is(err, fs.ErrNotExist) {
		return missing(s.dir.spill(file.number))
	}
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }()
	e := extent{file: f, end: file.size, salt: uint32(file.number)}
	w.buf = w.buf[:0]
	for off := int64(0); off < e.end; {
		frame, err := w.read(e, off)
		if err != nil {
			return err
		}
		if err := emit(frame[frameHead:]); err != nil {
			return err
		}
		off += int64(len(frame))
	}
	return nil
}

// dropSpillFile removes the first file. It needs Spool.writing.
func (t *Tx) dropSpillFile() {
	s, file := t.s, t.spill.files[0]
	t.spill.files = t.spill.files[1:]
	s.open.size.Add(-file.size)
	if !s.closed.Load() { // after Close the name may be another Spool's
		_ = os.Remove(s.dir.spill(file.number)) // Close tries again, and reports
	}
}
