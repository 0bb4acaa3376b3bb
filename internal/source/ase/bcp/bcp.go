// Package bcp reads the ranges of a copy with SAP's bcp or FreeTDS's freebcp.
//
// Those programs have no quoting, and print values as they see fit. So each range is read
// through a view of its own, which spells every value in a form that cannot be misread. The
// program writes that to a private file, which is then read into batches.
package bcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/source/ase"
)

// Extractor implements [pipeline.Extractor] for one pipeline and target.
type Extractor struct {
	source   *ase.Source
	settings *config.Source
	// owner is in the names of the views, so that no other pipeline or target drops them.
	owner   string
	scratch scratch
	login   *login

	mu sync.Mutex
	// inUse has the views that are being read. swept is set while there are no others.
	inUse map[string]bool
	swept bool
}

var _ pipeline.Extractor = (*Extractor)(nil)

// New returns the extractor of the pipeline with that name, whose target is at address.
func New(source *ase.Source, name, address, stateDir string) *Extractor {
	owner, settings := ase.Digest(16, name, address), source.Settings()
	// The source has logged in before any chunk is read.
	shared := settings.BCP.User == settings.Endpoint.User && settings.BCP.Password == settings.Endpoint.Password
	return &Extractor{
		source: source, settings: settings, owner: owner, login: newLogin(shared), inUse: map[string]bool{},
		scratch: scratch{filepath.Join(cmp.Or(stateDir, os.TempDir()), ".bcp-"+owner)},
	}
}

// Read implements [pipeline.Extractor]. It returns once the whole range is on disk, and its
// view is gone.
func (e *Extractor) Read(ctx context.Context, t *pipeline.Table, r pipeline.Range, batchRows int) (pipeline.Rows, error) {
	server, err := e.source.Server(ctx)
	if err != nil {
		return nil, err
	}
	folder, err := e.scratch.open(ctx)
	if err != nil {
		return nil, fmt.Errorf("make a folder for bcp's file: %w", err)
	}
	var count int64
	err = e.login.use(ctx, func() error {
		return e.withView(ctx, t, r, func(view string) (err error) {
			job := &job{source: e.source, server: server, view: view, dir: folder.path}
			count, err = job.run(ctx)
			return err
		})
	})
	var file *os.File
	var info os.FileInfo
	if err == nil {
		file, err = os.Open(filepath.Join(folder.path, dataFile))
	}
	if err == nil {
		if info, err = file.Stat(); err != nil {
			err = errors.Join(err, file.Close())
		}
	}
	if err != nil {
		folder.remove()
		return nil, err
	}
	// Where the system allows it, the rows now go with this process, however it ends.
	_ = os.Remove(file.Name())
	rows := newRows(file, info.Size(), count, t, server.Codec, batchRows)
	rows.release = sync.OnceFunc(func() {
		_ = file.Close() // it was only read
		folder.remove()
	})
	return rows, nil
}

// Discard implements [pipeline.Extractor].
func (e *Extractor) Discard() error { return e.scratch.discard() }
