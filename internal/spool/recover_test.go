package spool

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
)

// crashed gives the files of a spool of small segments, its commits, and where
// each ends. The first few are synced, and the rest only flushed.
func crashed(t testing.TB, synced int) (files image, commits []commit, ends []int64) {
	s := newSpool(t)
	s.segmentSize = 60
	must(t, s.Reset("label", pos(0)))
	for n := 1; n <= 6; n++ {
		commits = append(commits, sample(n, []int{9, 0, 20}[:n%4]...))
		put(t, s, commits[n-1])
		must(t, s.Flush())
		if n == synced {
			must(t, s.Sync())
		}
		ends = append(ends, s.end.Load())
	}
	files = snapshot(t, s.dir)
	files[spareName] = []byte{0}
	return files, commits, ends
}

func (m image) with(name string, b []byte) image {
	m = maps.Clone(m)
	if m[name] = b; b == nil {
		delete(m, name)
	}
	return m
}

func TestOpen_DropsTornTail(t *testing.T) {
	files, commits, ends := crashed(t, 2)
	dir := t.TempDir()
	for name, b := range files {
		start, ok := numberOf(name, segmentSuffix)
		for i := range b {
			cut := start + int64(i)
			if !ok || cut < ends[1] {
				continue
			}
			zeroed := append(slices.Clone(b[:i]), make([]byte, len(b)-i)...)
			for _, torn := range [][]byte{b[:i], zeroed} {
				// Zeros change nothing until they meet a byte that was not one.
				same := 0
				for same < len(torn) && torn[same] == b[same] {
					same++
				}
				if same == len(b) {
					continue
				}
				whole, _ := slices.BinarySearch(ends, start+int64(same)+1)
				s := files.with(name, torn).restore(t, dir)
				wantCommits(t, s, commits[:whole]...)
				put(t, s, sample(9, 5))
				must(t, s.Close())
				s = openOn(t, dir, quickDisk)
				wantCommits(t, s, append(commits[:whole:whole], sample(9, 5))...)
				must(t, s.Close())
			}
		}
	}
}

func TestOpen_DropsTransactionWithoutItsEnd(t *testing.T) {
	s := newSpool(t)
	put(t, s, sample(1, 5))
	must(t, s.Sync())
	put(t, s, sample(2, frameSize, frameSize))
	must(t, s.Flush())
	files, name := snapshot(t, s.dir), numbered(1, segmentSuffix)
	s = files.with(name, files[name][:len(files[name])-frameHead]).restore(t, t.TempDir())
	wantCommits(t, s, sample(1, 5))
	must(t, s.Close())
}

func TestOpen_FindsDamage(t *testing.T) {
	files, commits, _ := crashed(t, 6)
	dir := t.TempDir()
	check := func(name, how string, b []byte) {
		t.Helper()
		s := files.with(name, b).restore(t, dir)
		defer func() { must(t, s.Close()) }()
		if name == spareName {
			wantCommits(t, s, commits...)
			return
		}
		if err := s.Damage(); err == nil || !strings.Contains(err.Error(), name) {
			t.Fatalf("%s %s: Damage is %v", name, how, err)
		}
		if at, _ := s.Last(); s.Label() != "" || s.Size() != 0 || at != "" {
			t.Fatalf("%s %s: the spool is not empty", name, how)
		}
	}
	for name, b := range files {
		check(name, "removed", nil)
		for i := range b {
			check(name, fmt.Sprint("cut at ", i), b[:i])
			flipped := slices.Clone(b)
			flipped[i] ^= 1 << (i % 8)
			check(name, fmt.Sprint("flipped at ", i), flipped)
		}
	}
}

func TestDamage_LastsUntilReset(t *testing.T) {
	s := newSpool(t)
	must(t, s.Reset("label", pos(1)))
	must(t, s.Close())
	must(t, os.Remove(s.dir.path(headName))) // with no segment to show there was one
	for range 2 {
		must(t, s.Close())
		s = openOn(t, string(s.dir), quickDisk)
		wantError(t, s.Damage(), ErrDamaged)
	}
	must(t, s.Reset("label", pos(1)))
	must(t, s.Damage())
}

func TestOpen_RefusesNewerFormat(t *testing.T) {
	files, _, _ := crashed(t, 6)
	le.PutUint32(files[headName][8:], format+1)
	le.PutUint32(files[headName][12:], checksum(files[headName][:12]))
	files[numbered(1, spillSuffix)] = []byte("x")
	dir := folder(t.TempDir())
	for name, b := range files {
		must(t, os.WriteFile(dir.path(name), b, fileMode))
	}
	for range 2 { // the refusal must not keep the lock
		_, err := Open(string(dir), testLimit)
		wantError(t, err, ErrFormat)
	}
	if !maps.EqualFunc(files, snapshot(t, dir), bytes.Equal) {
		t.Fatal("the files were changed")
	}
}

func TestSpool_CrashDuringChange(t *testing.T) {
	for name, change := range map[string]func(*Spool) error{
		"reset":        func(s *Spool) error { return s.Reset("new", pos(2)) },
		"release some": func(s *Spool) error { return s.Release(pos(4)) },
		"release all":  func(s *Spool) error { s.limit = 0; return s.Release(pos(7)) },
		"sync":         (*Spool).Sync,
	} {
		t.Run(name, func(t *testing.T) {
			describe := func(s *Spool) string {
				all, err := readAll(s)
				at, header := s.Last()
				return fmt.Sprint(s.Damage(), s.Label(), s.Since(), at, string(header), all, err)
			}
			files, _, _ := crashed(t, 6)
			s := files.restore(t, t.TempDir())
			put(t, s, sample(7, 5))
			must(t, s.Flush())
			var crashes []image
			note := func() { crashes = append(crashes, snapshot(t, s.dir)) }
			s.disk.sync = func(*os.File) error { note(); return nil }
			s.disk.writeAt = func(f *os.File, b []byte, off int64) (int, error) { note(); return f.WriteAt(b, off) }
			before := describe(s)
			must(t, change(s))
			after := describe(s)
			must(t, s.Close())
			for i, files := range crashes {
				s := files.restore(t, t.TempDir())
				if got := describe(s); got != before && got != after {
					t.Errorf("crash %d leaves %q", i, got)
				}
				must(t, s.Close())
			}
		})
	}
}

func TestSync_RecordsOnlyWhatIsDurable(t *testing.T) {
	s := newSpool(t)
	put(t, s, sample(1, minSegment), sample(2, 5))
	var synced []string
	s.disk.sync = func(f *os.File) error { synced = append(synced, f.Name()); return nil }
	must(t, s.Sync())
	if len(s.segments) != 2 || synced[len(synced)-1] != s.dir.path(headName) {
		t.Fatalf("synced %v", synced)
	}
	for _, g := range s.segments {
		if !slices.Contains(synced, s.dir.segment(g.start)) {
			t.Fatalf("synced %v", synced)
		}
	}
}

// FuzzOpen overwrites part of one file. With reseal it mends the first checksum
// of a segment, to reach the parser behind it.
func FuzzOpen(f *testing.F) {
	const synced = 3
	files, commits, _ := crashed(f, synced)
	names := slices.Sorted(maps.Keys(files))
	h, err := decodeHead("", files[headName])
	must(f, err)
	for i := range names {
		f.Add(uint8(i), uint16(9), []byte{0xff, 0xff}, false, true)
		f.Add(uint8(i), uint16(30), []byte{0}, true, false)
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, file uint8, off uint16, patch []byte, cut, reseal bool) {
		name := names[int(file)%len(names)]
		old := files[name]
		b := append(slices.Clone(old[:int(off)%(len(old)+1)]), patch...)
		if !cut && len(b) < len(old) {
			b = append(b, old[len(b):]...)
		}
		start, ok := numberOf(name, segmentSuffix)
		if reseal = reseal && ok && len(b) >= frameHead; reseal {
			sealFrame(b[:max(frameHead, min(int64(le.Uint32(b[4:])), int64(len(b))))], seed(h.salt, start), b[8])
		}
		s := files.with(name, b).restore(t, dir)
		defer func() { must(t, s.Close()) }()
		got, err := readAll(s)
		must(t, err)
		if s.Damage() == nil && !reseal {
			wantCommits(t, s, commits[:max(synced, len(got))]...)
		}
	})
}
