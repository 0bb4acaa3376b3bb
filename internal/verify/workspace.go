package verify

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

const (
	// workspaceFormat covers the manifest, the segments and the digests. Work in
	// any other format is thrown away and done again.
	workspaceFormat = 1
	// longestPause is the age beyond which old digests are not taken up.
	longestPause = 7 * 24 * time.Hour
)

// Workspace is the folder in which one table's comparison keeps its progress.
// It holds keys, and no other values.
type Workspace struct {
	dir      string
	manifest manifest
	// Resumed is set when an earlier comparison is being taken up.
	Resumed bool
}

type manifest struct {
	Format   int       `json:"format"`
	Identity string    `json:"identity"`
	Began    time.Time `json:"began"`
	// Parts is the source's and the target's. It is nil until they are known.
	Parts [][]string `json:"parts"`
	// Equal is set once no difference was found.
	Equal *Rows `json:"equal,omitempty"`
}

// Rows counts a table's rows as they were read.
type Rows struct {
	Source int64 `json:"source_rows"`
	Target int64 `json:"target_rows"`
}

// OpenWorkspace takes up the work in dir if it was for the same identity, which
// must change with whatever makes old digests worthless. Otherwise it starts anew.
func OpenWorkspace(dir, identity string) (*Workspace, error) {
	w := &Workspace{dir: dir}
	data, err := os.ReadFile(w.manifestPath())
	if m := &w.manifest; err == nil && json.Unmarshal(data, m) == nil && m.Format == workspaceFormat &&
		m.Identity == identity && len(m.Parts) == 2 && time.Since(m.Began) < longestPause {
		w.Resumed = true
		return w, nil
	}
	w.manifest = manifest{Format: workspaceFormat, Identity: identity, Began: time.Now()}
	return w, explain(errors.Join(w.Remove(), os.MkdirAll(dir, 0o700)))
}

// Began is when the comparison was first started.
func (w *Workspace) Began() time.Time { return w.manifest.Began }

// Equal returns what RecordEqual was given, if it was called.
func (w *Workspace) Equal() *Rows { return w.manifest.Equal }

// RecordEqual keeps only the outcome, for a comparison of several tables that
// may be stopped before its end.
func (w *Workspace) RecordEqual(rows Rows) error {
	w.manifest.Equal = &rows
	if err := errors.Join(w.Remove(), os.MkdirAll(w.dir, 0o700)); err != nil {
		return explain(err)
	}
	return w.save()
}

// Remove deletes the folder.
func (w *Workspace) Remove() error { return os.RemoveAll(w.dir) }

func (w *Workspace) manifestPath() string { return filepath.Join(w.dir, "manifest.json") }

// save need not be atomic: a manifest that cannot be read means a new start.
func (w *Workspace) save() error {
	data, err := json.Marshal(w.manifest)
	if err != nil {
		return err
	}
	return explain(os.WriteFile(w.manifestPath(), data, 0o600))
}

func (w *Workspace) partPath(side, part int) string {
	return filepath.Join(w.dir, fmt.Sprintf("%d-%d", side, part))
}

// eachSegment visits those of one side. After damage, the next try starts anew.
func (w *Workspace) eachSegment(side int, visit func(*segment) error) error {
	for part := range w.manifest.Parts[side] {
		if err := eachSegmentOf(w.partPath(side, part), visit); err != nil {
			return fmt.Errorf("%w; run it again", errors.Join(err, w.Remove()))
		}
	}
	return nil
}

func explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the rows' digests cannot be kept: %w; make room there, or give another folder with --state", err)
}
