package faults

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// The suite knows the spool's files from the description of their format, in the
// documentation of internal/spool.

// spoolDir gives "" if there is no spool yet.
func (c *agentCapture) spoolDir() string {
	dirs, err := filepath.Glob(filepath.Join(c.rig.dir, c.rig.state, "syphon", "spool-*"))
	if must(c.rig.t, err); len(dirs) == 0 {
		return ""
	}
	return dirs[0]
}

// segment is a file that has the spool's stream from start up to end.
type segment struct {
	path       string
	start, end int64
}

// segments are in the order of the stream.
func (c *agentCapture) segments() (segments []segment) {
	t := c.rig.t
	paths, err := filepath.Glob(filepath.Join(c.spoolDir(), "*.seg"))
	must(t, err)
	for _, path := range paths {
		start, err := strconv.ParseInt(strings.TrimSuffix(filepath.Base(path), ".seg"), 16, 64)
		must(t, err)
		info, err := os.Stat(path)
		must(t, err)
		segments = append(segments, segment{path, start, start + info.Size()})
	}
	return segments
}

// cutSpool drops the stream from that offset on.
func (c *agentCapture) cutSpool(at int64) {
	for _, s := range c.segments() {
		if s.end > at {
			must(c.rig.t, os.Truncate(s.path, max(at-s.start, 0)))
		}
	}
}

// unsynced returns the part of the stream that a power failure may take.
func (c *agentCapture) unsynced() (start, end int64) {
	segments := c.segments()
	head, err := os.ReadFile(filepath.Join(c.spoolDir(), "head"))
	if len(segments) == 0 || errors.Is(err, fs.ErrNotExist) {
		return 0, 0
	}
	must(c.rig.t, err)
	return int64(binary.LittleEndian.Uint64(head[20:])), segments[len(segments)-1].end
}

// tearSpool cuts the unsynced part anywhere, and reports whether there was one. No
// process may be running.
func (c *agentCapture) tearSpool() bool {
	start, end := c.unsynced()
	if start < end {
		c.cutSpool(start + c.rig.random.Int64N(end-start))
	}
	return start < end
}

// flipBit damages the middle of the last segment.
func (c *agentCapture) flipBit() {
	segments := c.segments()
	path := segments[len(segments)-1].path
	data, err := os.ReadFile(path)
	must(c.rig.t, err)
	data[len(data)/2] ^= 1
	must(c.rig.t, os.WriteFile(path, data, 0o600))
}

// halveSpool takes synced commits too, unlike a torn tail.
func (c *agentCapture) halveSpool() {
	segments := c.segments()
	last := segments[len(segments)-1]
	c.cutSpool((last.start + last.end) / 2)
}

func (c *agentCapture) removeSpool() { must(c.rig.t, os.RemoveAll(c.spoolDir())) }

// backUpSpool needs the process to have ended, and so does restore.
func (c *agentCapture) backUpSpool() (restore func()) {
	t, dir := c.rig.t, c.spoolDir()
	backup := filepath.Join(t.TempDir(), "spool")
	must(t, os.CopyFS(backup, os.DirFS(dir)))
	return func() {
		c.removeSpool()
		must(t, os.Rename(backup, dir))
	}
}
