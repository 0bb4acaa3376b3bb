package spool

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"
)

func TestOpen_LocksAndKeepsPrivate(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("no lock or file modes")
	}
	dir := filepath.Join(t.TempDir(), "spool")
	s := openOn(t, dir, realDisk)
	_, err := Open(dir, testLimit)
	wantError(t, err, ErrLocked)
	wantError(t, Remove(dir), ErrLocked)

	put(t, s, sample(1, 5))
	must(t, s.Sync())
	must(t, s.Begin().Add(nil, make([]byte, txMemory)))
	modes := map[string]os.FileMode{".": folderMode}
	for name := range snapshot(t, s.dir) {
		modes[name] = fileMode
	}
	for name, want := range modes {
		info, err := os.Stat(s.dir.path(name))
		must(t, err)
		if info.Mode().Perm() != want {
			t.Errorf("%s has mode %v", name, info.Mode())
		}
	}
	must(t, s.Close())
	wantError(t, tryPut(s, sample(2, 5)), ErrClosed)
	wantCommits(t, openOn(t, dir, realDisk), sample(1, 5))
}

func TestRemove_LeavesOtherFiles(t *testing.T) {
	s := newSpool(t)
	put(t, s, sample(1, 5))
	must(t, s.Close())
	other := s.dir.path("1.seg")
	must(t, os.WriteFile(other, nil, fileMode))
	must(t, Remove(string(s.dir)))
	if files := snapshot(t, s.dir); len(files) != 1 {
		t.Fatalf("%d files are left", len(files))
	}
	must(t, os.Remove(other))
	for range 2 {
		must(t, Remove(string(s.dir)))
	}
	_, err := os.Stat(string(s.dir))
	wantError(t, err, os.ErrNotExist)
}

func TestTx_RefusesBadArguments(t *testing.T) {
	s := newSpool(t)
	put(t, s, sample(5, 5))
	long := make([]byte, MaxRecord+1)
	tx := s.Begin()
	must(t, tx.Add([]byte("b"), nil))
	for what, err := range map[string]error{
		"falling position": tx.Add([]byte("a"), nil),
		"long position":    tx.Add([]byte(strings.Repeat("c", MaxPosition+1)), nil),
		"long record":      tx.Add([]byte("c"), long),
		"repeated commit":  tryPut(s, sample(5)),
		"long commit":      tryPut(s, commit{at: Position(strings.Repeat("c", MaxPosition+1))}),
		"long header":      s.Begin().Commit([]byte("c"), long[:MaxHeader+1], nil),
		"long since":       s.Reset("", Position(long[:MaxPosition+1])),
	} {
		if err == nil {
			t.Errorf("a %s was accepted", what)
		}
	}
	largest := commit{Position(strings.Repeat("c", MaxPosition)), filler(1, MaxHeader), []string{string(long[1:]), "x"}}
	put(t, s, largest)
	must(t, s.Close())
	wantCommits(t, openOn(t, string(s.dir), quickDisk), sample(5, 5), largest)
}

func TestSeek_UsesMarks(t *testing.T) {
	s := newSpool(t)
	s.segmentSize = 3 * markGap
	for n := range 400 {
		put(t, s, sample(2*n+2, 2000))
		if n%7 == 0 {
			must(t, s.Flush())
		}
	}
	must(t, s.Flush())
	r := s.NewReader()
	for n := range 400 {
		c, err := s.Seek(pos(2*n + n%2))
		must(t, err)
		near, _, _ := s.seekMark(pos(2 * n))
		if c != r.Cursor() || c.off-near.off > markGap {
			t.Fatalf("commit %d: Seek gave %v from %v, want %v", n, c, near, r.Cursor())
		}
		_, err = readOne(r)
		must(t, err)
	}
}

func TestReader_GoesOnAfterRelease(t *testing.T) {
	s := newSpool(t)
	put(t, s, sample(1, readSize, readSize, readSize))
	must(t, s.Flush())
	finished, midway := s.NewReader(), s.NewReader()
	_, err := readOne(finished)
	must(t, err)
	_, _, err = midway.Next()
	must(t, err)
	must(t, s.Release(pos(1)))
	if s.Size() != 0 || len(s.handles) != 0 {
		t.Fatalf("%d bytes and %d open files are left", s.Size(), len(s.handles))
	}
	put(t, s, sample(2, 5))
	must(t, s.Flush())
	for _, r := range []*Reader{finished, midway} {
		if c, err := readOne(r); err != nil || !c.equal(sample(2, 5)) {
			t.Fatalf("read %v, %v", c, err)
		}
	}
	must(t, s.Reset("", ""))
	_, err = finished.Record()
	wantError(t, err, ErrReleased)
}

func TestSpool_FindsDamageWhileRunning(t *testing.T) {
	for name, spoil := range map[string]func(path string) error{
		"removed": os.Remove,
		"cut":     func(path string) error { return os.Truncate(path, 50) },
		"flipped": func(path string) error {
			b, err := os.ReadFile(path)
			b[50]++
			return errors.Join(err, os.WriteFile(path, b, fileMode))
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSpool(t)
			put(t, s, sample(1, 100))
			must(t, s.Flush())
			tx := s.Begin()
			must(t, tx.Add(nil, make([]byte, txMemory)))

			must(t, spoil(s.dir.spill(1)))
			wantError(t, tx.Commit([]byte(pos(2)), nil, func([]byte) { t.Error("got a record") }), ErrDamaged)
			wantCommits(t, s, sample(1, 100))

			must(t, spoil(s.dir.segment(1)))
			_, _, err := s.NewReader().Next()
			if wantError(t, err, ErrDamaged); !strings.Contains(err.Error(), s.dir.segment(1)) {
				t.Errorf("%v does not name the file", err)
			}
		})
	}
}

var errFull = errors.New("no space left")

// Each write in turn is the one that fills the disk.
func TestSpool_SurvivesFailedWrites(t *testing.T) {
	var commits []commit
	for n := 1; n <= 9; n++ {
		commits = append(commits, sample(n, [][]int{{10}, {3000, 3000, 3000}, {minSegment, 10}}[n%3]...))
	}
	for failing, failed := 1, true; failed; failing++ {
		s := newSpool(t)
		s.open.each = 4 << 10
		writes := 0
		s.disk.writeAt = func(f *os.File, b []byte, off int64) (int, error) {
			if writes++; writes != failing {
				return f.WriteAt(b, off)
			}
			if filepath.Base(f.Name()) == headName {
				return 0, errFull // a sector is not written in part
			}
			n, _ := f.WriteAt(b[:len(b)/2], off)
			return n, errFull
		}
		failed = false
		for done, flushed := 0, 0; done < len(commits); {
			err := tryPut(s, commits[done])
			if done++; err == nil && (done%4 == 0 || done == len(commits)) {
				if err = s.Flush(); err == nil {
					flushed, err = done, s.Sync()
				}
			}
			if err != nil {
				wantError(t, err, errFull)
				wantCommits(t, s, commits[:flushed]...)
				if files := snapshot(t, s.dir); files.size(isSegment)+files.size(isSpill) != s.Size() {
					t.Fatalf("write %d: Size is not that of the files", failing)
				}
				done, failed = flushed, true
			}
		}
		s.disk = quickDisk
		must(t, s.Close())
		wantCommits(t, openOn(t, string(s.dir), quickDisk), commits...)
	}
}

func TestSpool_FailedWriteChangesNothingElse(t *testing.T) {
	s := newSpool(t)
	put(t, s, sample(1, minSegment))
	must(t, s.Flush())
	tx := s.Begin()
	must(t, tx.Add(nil, []byte("kept")))
	s.disk.writeAt = func(*os.File, []byte, int64) (int, error) { return 0, errFull }
	wantError(t, tx.Add(nil, make([]byte, txMemory)), errFull)
	wantError(t, s.Release(pos(1)), errFull)
	wantError(t, s.Reset("", ""), errFull)
	s.disk = quickDisk
	must(t, tx.Commit([]byte(pos(2)), nil, nil))
	must(t, s.Flush())
	wantCommits(t, s, sample(1, minSegment), commit{at: pos(2), records: []string{"kept"}})
}

func TestSync_IsNotRetriedAfterFailure(t *testing.T) {
	s := newSpool(t)
	put(t, s, sample(1, 5))
	s.disk.sync = func(*os.File) error { return errFull }
	wantError(t, s.Sync(), errFull)
	s.disk = quickDisk
	wantError(t, s.Sync(), errFull)
	wantError(t, tryPut(s, sample(2)), errFull)
	must(t, s.Reset("", ""))
	put(t, s, sample(1, 5))
	must(t, s.Sync())
}

func TestSpool_Concurrent(t *testing.T) {
	const total = 1500
	nth := func(n int) commit {
		if n%100 == 0 {
			return sample(n, frameSize, readSize, 10)
		}
		return sample(n, n%900, 10)
	}
	s := newSpool(t)
	var g errgroup.Group
	var progress [2]atomic.Int64
	var written atomic.Bool
	g.Go(func() (err error) {
		defer written.Store(true)
		for n := 1; n <= total && err == nil; n++ {
			if err = tryPut(s, nth(n)); err == nil && n%5 == 0 {
				err = s.Flush()
				runtime.Gosched()
			}
		}
		return err
	})
	for i := range progress {
		g.Go(func() error {
			r := s.NewReader()
			defer r.Close()
			for n := 1; n <= total; {
				ended := written.Load()
				c, err := readOne(r)
				if errors.Is(err, io.EOF) && !ended {
					runtime.Gosched()
					continue
				}
				if err != nil || !c.equal(nth(n)) {
					return errors.Join(fmt.Errorf("commit %d was not read", n), err)
				}
				progress[i].Store(int64(n))
				err = s.Release(pos(int(min(progress[0].Load(), progress[1].Load()))))
				if n%50 == 0 {
					at, seekErr := s.Seek(c.at)
					r.MoveTo(at)
					err = errors.Join(err, seekErr, s.Sync())
				}
				if err != nil {
					return err
				}
				n++
			}
			return nil
		})
	}
	must(t, g.Wait())
	if s.Size() > minSegment {
		t.Errorf("%d bytes are left", s.Size())
	}
}

func TestTx_LargeIsBounded(t *testing.T) {
	const rows = 200_000
	s := newSpool(t)
	tx, record := s.Begin(), make([]byte, 150)
	for range rows {
		must(t, tx.Add(nil, record))
	}
	before, peak := s.Size(), int64(0)
	must(t, tx.Commit([]byte("a"), nil, func([]byte) { peak = max(peak, s.Size()) }))
	must(t, s.Flush())
	if peak > before+2*txMemory {
		t.Errorf("%d bytes grew to %d at commit", before, peak)
	}
	r := s.NewReader()
	_, _, err := r.Next()
	read := -1
	for ; err == nil; read++ {
		_, err = r.Record()
	}
	wantError(t, err, io.EOF)
	if read != rows || s.open.held > txMemory || cap(s.w.buf) > 2*writeSize || cap(r.window.buf) > readSize {
		t.Errorf("read %d rows, with buffers of %d, %d and %d", read, s.open.held, cap(s.w.buf), cap(r.window.buf))
	}
}

func TestTx_ManyAreBounded(t *testing.T) {
	s := newSpool(t)
	s.open.budget = 1 << 20
	txs := make([]*Tx, 2000)
	for i := range txs {
		txs[i] = s.Begin()
	}
	var want []commit
	for round := range 3 {
		for i, tx := range txs {
			must(t, tx.Add(nil, []byte(filler(i+1+round, 400))))
			if s.open.held > s.open.budget {
				t.Fatalf("the buffers hold %d bytes", s.open.held)
			}
		}
	}
	if fds, err := os.ReadDir("/proc/self/fd"); err == nil && len(fds) > 100 {
		t.Errorf("%d files are open", len(fds))
	}
	for i, tx := range txs {
		want = append(want, sample(i+1, slices.Repeat([]int{400}, 3)...))
		must(t, tx.Commit([]byte(want[i].at), []byte(want[i].header), nil))
	}
	must(t, s.Flush())
	wantCommits(t, s, want...)
}
