package spool

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	// The command line overrides these.
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "30")
	os.Exit(m.Run())
}

// quickDisk does not sync, which a test cannot observe and would wait for.
var quickDisk = disk{writeAt: realDisk.writeAt, sync: func(*os.File) error { return nil }}

const testLimit = 1 << 20

type commit struct {
	at      Position
	header  string
	records []string
}

func (c commit) equal(d commit) bool {
	return c.at == d.at && c.header == d.header && slices.Equal(c.records, d.records)
}

func pos(n int) Position { return Position(fmt.Sprintf("%08d", n)) }

func filler(n, size int) string {
	return string(bytes.Repeat([]byte{byte(n), byte(n >> 8), 7}, size/3+1)[:size])
}

// sample is the commit at pos(n), with records of the given sizes.
func sample(n int, sizes ...int) commit {
	c := commit{at: pos(n), header: fmt.Sprint("h", n)}
	for i, size := range sizes {
		c.records = append(c.records, filler(n+i, size))
	}
	return c
}

func must(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func wantError(t rapid.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("error is %v, want %v", err, want)
	}
}

func openOn(t testing.TB, dir string, d disk) *Spool {
	t.Helper()
	s, err := open(dir, testLimit, d)
	must(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func newSpool(t testing.TB) *Spool { return openOn(t, t.TempDir(), quickDisk) }

func tryPut(s *Spool, c commit) error {
	tx := s.Begin()
	for _, record := range c.records {
		if err := tx.Add(nil, []byte(record)); err != nil {
			tx.Abort()
			return err
		}
	}
	return tx.Commit([]byte(c.at), []byte(c.header), nil)
}

func put(t rapid.TB, s *Spool, commits ...commit) {
	t.Helper()
	for _, c := range commits {
		must(t, tryPut(s, c))
	}
}

func readOne(r *Reader) (commit, error) {
	at, header, err := r.Next()
	if err != nil {
		return commit{}, err
	}
	var records []string
	for {
		record, err := r.Record()
		if errors.Is(err, io.EOF) {
			return commit{Position(at), string(header), records}, nil
		}
		if err != nil {
			return commit{}, err
		}
		records = append(records, string(record))
	}
}

func readAll(s *Spool) (all []commit, err error) {
	r := s.NewReader()
	defer r.Close()
	for {
		c, err := readOne(r)
		if errors.Is(err, io.EOF) {
			return all, nil
		}
		if err != nil {
			return all, err
		}
		all = append(all, c)
	}
}

func wantCommits(t rapid.TB, s *Spool, want ...commit) {
	t.Helper()
	must(t, s.Damage())
	got, err := readAll(s)
	must(t, err)
	if !slices.EqualFunc(got, want, commit.equal) {
		t.Fatalf("the spool's %d commits are not the %d wanted", len(got), len(want))
	}
}

// image is the files of a folder, by name.
type image map[string][]byte

func snapshot(t rapid.TB, dir folder) image {
	t.Helper()
	entries, err := os.ReadDir(string(dir))
	must(t, err)
	files := image{}
	for _, e := range entries {
		files[e.Name()], err = os.ReadFile(dir.path(e.Name()))
		must(t, err)
	}
	return files
}

func (m image) size(match func(string) bool) (size int64) {
	for name, b := range m {
		if match(name) {
			size += int64(len(b))
		}
	}
	return size
}

// restore makes dir hold the image, and opens it.
func (m image) restore(t testing.TB, dir string) *Spool {
	t.Helper()
	must(t, folder(dir).sweep(isOurs))
	for name, b := range m {
		must(t, os.WriteFile(filepath.Join(dir, name), b, fileMode))
	}
	s, err := open(dir, testLimit, quickDisk)
	must(t, err)
	return s
}
