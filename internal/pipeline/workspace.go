package pipeline

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/syphon-cdc/syphon/internal/verify"
)

// workspace is a verify.Workspace that this process has to itself.
type workspace struct {
	*verify.Workspace
	dir string
	// lock is nil for a temporary one.
	lock *flock.Flock
}

func (p *Pipeline) workspaceRoot() string {
	return filepath.Join(p.StateDir, "verify-"+digest(p.Config.Name+"\x00"+p.Target.Address()))
}

func (p *Pipeline) removeWorkspaces() error {
	if p.StateDir == "" {
		return nil
	}
	return os.RemoveAll(p.workspaceRoot())
}

// openWorkspace takes up earlier work of the same purpose and occasion. Where the
// folder is in use or cannot be had, the work is done in a temporary one.
func (c *comparison) openWorkspace(purpose, occasion string) (*workspace, error) {
	p, t := c.pipeline, c.table
	w := &workspace{dir: filepath.Join(p.workspaceRoot(), purpose+"-"+digest(keyOf("", t.Source, "")))}
	if p.StateDir != "" && os.MkdirAll(p.workspaceRoot(), 0o700) == nil {
		lock := flock.New(w.dir + ".lock")
		if locked, _ := lock.TryLock(); locked { // a fault is as good as a rival
			w.lock = lock
		}
	}
	var err error
	if w.lock == nil {
		if w.dir, err = os.MkdirTemp("", "syphon-verify-"); err != nil {
			return nil, fmt.Errorf("there is no folder for the rows' digests (%w); give one with --state", err)
		}
	}
	identity := fmt.Sprint(p.outline(t), t.SplitColumn, t.Settings.OnInvalidText, c.record.Started.UnixNano(), c.reflection.Generation(), occasion)
	if w.Workspace, err = verify.OpenWorkspace(w.dir, identity); err != nil {
		w.close(false)
		return nil, err
	}
	return w, nil
}

// close keeps the work if it is to be taken up again.
func (w *workspace) close(keep bool) {
	// What cannot be removed is taken for another occasion's, or has grown too old.
	if w.lock == nil || !keep {
		_ = os.RemoveAll(w.dir)
	}
	if w.lock != nil {
		if !keep {
			_ = os.Remove(w.lock.Path())
		}
		_ = w.lock.Close()
	}
}
