package spool

import (
	"errors"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"os"
)

const (
	magic  = "SYPHSPL\n"
	format = 1

	syncedOffset = 16
	bodyOffset   = 28
	fieldsOffset = 44

	// spareRoom is how much larger than this head the next can be on a full disk.
	spareRoom = 2 << 10
)

// head is the content of the head file.
type head struct {
	salt          uint32
	start, synced int64
	label         string
	since         Position
	header        []byte // of the commit at since, if that was released
	damage        string
}

func newHead(start int64) head { return head{salt: rand.Uint32(), start: start, synced: start} }

func checksum(b []byte) uint32 { return crc32.Checksum(b, castagnoli) }

func appendChecked(dst, b []byte) []byte { return append(le.AppendUint32(dst, checksum(b)), b...) }

func isChecked(b []byte) bool { return le.Uint32(b) == checksum(b[4:]) }

func appendSynced(dst []byte, synced int64) []byte {
	return appendChecked(dst, le.AppendUint64(nil, uint64(synced)))
}

func (h head) encode() []byte {
	b := le.AppendUint32([]byte(magic), format)
	b = le.AppendUint32(b, checksum(b))
	b = appendSynced(b, h.synced)
	body := le.AppendUint64(le.AppendUint32(nil, h.salt), uint64(h.start))
	for _, field := range [][]byte{[]byte(h.label), []byte(h.since), h.header, []byte(h.damage)} {
		body = appendField(body, field)
	}
	return appendChecked(b, body)
}

func decodeHead(path string, b []byte) (head, error) {
	if len(b) < syncedOffset || string(b[:8]) != magic || le.Uint32(b[12:]) != checksum(b[:12]) {
		return head{}, damaged(path, 0, "not the start of a head file")
	}
	if found := le.Uint32(b[8:]); found != format {
		return head{}, fmt.Errorf("%w: it has format %d and this Syphon reads format %d; run the newer Syphon", ErrFormat, found, format)
	}
	switch {
	case len(b) < fieldsOffset:
		return head{}, damaged(path, int64(len(b)), "the file ends too soon")
	case !isChecked(b[syncedOffset:bodyOffset]):
		return head{}, damaged(path, syncedOffset, "wrong checksum")
	case !isChecked(b[bodyOffset:]):
		return head{}, damaged(path, bodyOffset, "wrong checksum")
	}
	var fields [4][]byte
	rest, ok := b[fieldsOffset:], false
	for i := range fields {
		if fields[i], rest, ok = cutField(rest); !ok {
			return head{}, damaged(path, fieldsOffset, "malformed field")
		}
	}
	return head{
		synced: int64(le.Uint64(b[syncedOffset+4:])),
		salt:   le.Uint32(b[bodyOffset+4:]),
		start:  int64(le.Uint64(b[bodyOffset+8:])),
		label:  string(fields[0]),
		since:  Position(fields[1]),
		header: fields[2],
		damage: string(fields[3]),
	}, nil
}

// writeHead replaces the head file, atomically and durably. It needs s.writing.
func (s *Spool) writeHead(h head) error {
	b, next := h.encode(), s.dir.path(newHeadName)
	// The spare's blocks are overwritten. Without it, only a full disk fails.
	_ = os.Rename(s.dir.path(spareName), next)
	f, err := os.OpenFile(next, os.O_WRONLY|os.O_CREATE, fileMode)
	if err != nil {
		return err
	}
	if _, err = s.disk.writeAt(f, b, 0); err == nil {
		err = f.Truncate(int64(len(b)))
	}
	if err == nil {
		err = s.disk.sync(f)
	}
	if err := errors.Join(err, f.Close()); err != nil {
		return err
	}
	if err := os.Rename(next, s.dir.path(headName)); err != nil {
		return err
	}
	if err := s.disk.syncDir(string(s.dir)); err != nil {
		return s.distrust(err)
	}
	return nil
}

// reserveHead sets space aside for the next writeHead, if there is any to have.
func (s *Spool) reserveHead() {
	_ = os.WriteFile(s.dir.path(spareName), make([]byte, len(s.head.encode())+spareRoom), fileMode)
}

// writeSynced records that the stream is durable up to end. It needs s.writing.
func (s *Spool) writeSynced(end int64) error {
	f, err := os.OpenFile(s.dir.path(headName), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	if _, err = s.disk.writeAt(f, appendSynced(nil, end), syncedOffset); err == nil {
		err = s.disk.sync(f)
	}
	if err := errors.Join(err, f.Close()); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.head.synced = end
	return nil
}
