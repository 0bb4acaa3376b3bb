package logscan

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/syphon-cdc/syphon/internal/broker"
	"github.com/syphon-cdc/syphon/internal/contain"
	"github.com/syphon-cdc/syphon/internal/source/ase"
	"github.com/syphon-cdc/syphon/internal/source/spooled"
	"github.com/syphon-cdc/syphon/internal/wire/asepage"
)

// disk reads the database's pages through the broker. Its methods may be called concurrently.
type disk struct {
	source   *ase.Source
	devices  broker.Devices
	pageSize int
	// interval is the least time between two checkpoints.
	interval time.Duration

	mu        sync.Mutex
	fragments []fragment

	// flushing is held for a checkpoint, and guards when the last began and the next may.
	flushing    chan struct{}
	began, next time.Time
}

// fragment is a row of sysusages, with its device.
type fragment struct {
	asepage.Fragment
	// segments has a bit for each segment that may use it.
	segments     int64
	device, path string
}

// segmentLog is the log's bit in sysusages.segmap.
const segmentLog = 4

func (f fragment) hasData() bool { return f.segments&^segmentLog != 0 }

func (c *Station) openDisk(h host) (*disk, error) {
	devices, err := c.options.Brokers(c.settings)
	if err != nil {
		return nil, err
	}
	return &disk{source: c.source, devices: devices, pageSize: h.PageSize, interval: c.settings.Poll, flushing: make(chan struct{}, 1)}, nil
}

func readFragments(ctx context.Context, source *ase.Source) (all []fragment, err error) {
	err = source.Rows(ctx, `select u.lstart, u.size, u.vstart, u.segmap, d.name, d.phyname from master..sysusages u, master..sysdevices d
where u.dbid = db_id() and u.vdevno = d.vdevno and d.cntrltype = 0 order by u.lstart`, func(q *ase.Query) {
		all = append(all, fragment{
			Fragment: asepage.Fragment{First: uint32(q.Int(0)), Pages: uint32(q.Int(1)), Start: q.Int(2)},
			segments: q.Int(3), device: q.String(4), path: q.String(5),
		})
	})
	return all, err
}

// locate asks the source again for a page that is new to it, since a database grows.
func (d *disk) locate(ctx context.Context, page uint32) (path string, offset int64, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	find := func() bool {
		return slices.ContainsFunc(d.fragments, func(f fragment) (has bool) {
			offset, has = f.Offset(page, d.pageSize)
			path = f.path
			return has
		})
	}
	if find() {
		return path, offset, nil
	}
	if d.fragments, err = readFragments(ctx, d.source); err == nil && !find() {
		err = fmt.Errorf("the source's sysusages has no device for page %d; run `syphon selftest FILE`", page)
	}
	return path, offset, err
}

// read returns a copy of each page as it is on disk.
func (d *disk) read(ctx context.Context, pages []uint32) ([][]byte, error) {
	offsets, indexes := map[string][]int64{}, map[string][]int{}
	for i, page := range pages {
		path, offset, err := d.locate(ctx, page)
		if err != nil {
			return nil, err
		}
		offsets[path], indexes[path] = append(offsets[path], offset), append(indexes[path], i)
	}
	copies := make([][]byte, len(pages))
	for path := range offsets {
		data, err := d.devices.Read(ctx, path, offsets[path], d.pageSize)
		if err != nil {
			return nil, fmt.Errorf("fetch pages through the broker: %w", err)
		}
		for n, i := range indexes[path] {
			copies[i] = data[n]
		}
	}
	return copies, nil
}

var errLogFull = errors.New("the source's log is full, so it cannot be checkpointed")

// checkpoint brings to disk all that was written before the call. Those that it asks for
// are an interval apart, and take at most a fifth of the time.
func (d *disk) checkpoint(ctx context.Context) error {
	asked := time.Now()
	select {
	case d.flushing <- struct{}{}:
		defer func() { <-d.flushing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if d.began.After(asked) {
		return nil
	}
	if !spooled.Pause(ctx, time.Until(d.next), nil) {
		return ctx.Err()
	}
	began := time.Now()
	err := d.runCheckpoint(ctx)
	if d.next = began.Add(d.interval); err == nil {
		d.began, d.next = began, began.Add(max(d.interval, 5*time.Since(began)))
	}
	return err
}

// runCheckpoint gives up if the log is full, which would suspend it for good.
func (d *disk) runCheckpoint(ctx context.Context) error {
	const errOutOfSpace = 1105
	ctx, cancel := context.WithCancelCause(ctx)
	var watching sync.WaitGroup
	defer watching.Wait()
	defer cancel(nil)
	watching.Go(contain.Func(ctx, func() {
		for spooled.Pause(ctx, time.Second, nil) {
			_ = d.source.Rows(ctx, "select lct_admin('logfull', db_id())", func(q *ase.Query) { // the checkpoint meets any other fault itself
				if q.Int(0) != 0 {
					cancel(errLogFull)
				}
			})
		}
	}))
	err := d.source.Exec(ctx, "checkpoint")
	if err != nil && (errors.Is(context.Cause(ctx), errLogFull) || ase.Number(err) == errOutOfSpace) {
		return errLogFull
	}
	return err
}
