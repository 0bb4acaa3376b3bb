package bcp

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/contain"
	"github.com/syphon-cdc/syphon/internal/source/ase"
	"github.com/syphon-cdc/syphon/internal/source/internal/child"
)

// job is one run of the program, which copies a view to dataFile in dir.
type job struct {
	source    *ase.Source
	server    *ase.Server
	view, dir string
}

// watchEvery is how often the file is measured, and so how long it can grow past its limit.
const watchEvery = 50 * time.Millisecond

// run returns the number of rows that the program says it has copied.
func (j *job) run(ctx context.Context) (int64, error) {
	settings := &j.source.Settings().BCP
	program, err := locate(settings)
	if err != nil {
		return 0, err
	}
	in, err := j.invocation()
	if err != nil {
		return 0, err
	}
	in.files[dataFile] = "" // so that its mode is ours
	for name, text := range in.files {
		if err := os.WriteFile(filepath.Join(j.dir, name), []byte(text), 0o600); err != nil {
			return 0, err
		}
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go contain.Func(ctx, func() { j.watch(ctx, stop) })()
	var said transcript
	cmd := exec.CommandContext(ctx, program.path, in.args...)
	cmd.Dir, cmd.Env = j.dir, slices.Concat(program.env, in.env, []string{"HOME=" + j.dir, "LANG=C"})
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(settings.Password.Reveal()+"\n"), &said, &said
	cmd.WaitDelay = time.Second
	exit := child.RunDetached(cmd)
	if ctx.Err() != nil {
		return 0, context.Cause(ctx)
	}
	if _, err := j.measure(); err != nil {
		return 0, err
	}
	return j.judge(said.report(settings.Password), exit)
}

// measure fails for a file that is over the limit.
func (j *job) measure() (int64, error) {
	info, err := os.Stat(filepath.Join(j.dir, dataFile))
	if err != nil {
		return 0, nil // the program may be making it anew
	}
	if limit := j.source.Settings().BCP.Limit; config.Size(info.Size()) > limit {
		return 0, fmt.Errorf("bcp's file of one chunk is larger than the limit of %s; lower copy.chunk_rows, give the table a split_key, or raise source.bcp.limit, and reload it", limit)
	}
	return info.Size(), nil
}

// watch stops a program whose file is too large, or has ceased to grow.
func (j *job) watch(ctx context.Context, stop context.CancelCauseFunc) {
	patience := j.source.Settings().ReadTimeout
	tick := time.NewTicker(watchEvery)
	defer tick.Stop()
	for last, grew := int64(0), time.Now(); ; {
		select {
		case <-ctx.Done():
			return
		case now := <-tick.C:
			switch size, err := j.measure(); {
			case err != nil:
				stop(err)
			case size != last:
				last, grew = size, now
			case now.Sub(grew) > patience:
				stop(change.Transient(fmt.Errorf("bcp has written nothing for %s, which is source.read_timeout", patience)))
			}
		}
	}
}

// judge does not go by the exit code alone: after an error in mid-result, either program may
// count the rows so far and end well.
func (j *job) judge(r report, exit error) (int64, error) {
	const loginFailed, notAUser = 4002, 10351
	b := &j.source.Settings().BCP
	exited, ran := errors.AsType[*exec.ExitError](exit)
	switch {
	case r.refusal != nil && r.refusal.Number == loginFailed:
		return 0, change.RefusedLogin(fmt.Errorf("%s: %w; check source.bcp.user and password, and start the pipeline again", b.Program, r.refusal))
	case r.refusal != nil && r.refusal.Number == notAUser:
		return 0, fmt.Errorf("%s: %w; have a DBA run `sp_adduser %s` in that database", b.Program, r.refusal, b.User)
	case r.refusal != nil && r.refusal.Number == ase.ErrNoObject:
		return 0, fmt.Errorf("%s: %w; source.bcp.host and port must reach the same server as source.url", b.Program, r.refusal)
	case r.refusal != nil && ase.IsDenied(r.refusal):
		return 0, fmt.Errorf("%s: %w; have the table's owner grant select on it to %s", b.Program, r.refusal, b.User)
	case r.refusal != nil:
		return 0, fmt.Errorf("%s: %w", b.Program, j.source.Classify(r.refusal))
	case r.lost:
		return 0, change.Transient(fmt.Errorf("%s has no connection to %s, port %d (%s); check source.bcp.host and port", b.Program, b.Host, b.Port, r.excerpt))
	case ran && exited.ExitCode() < 0:
		return 0, change.Transient(fmt.Errorf("%s was ended by a %w", b.Program, exit))
	case exit != nil:
		return 0, fmt.Errorf("%s failed, with %w: %s", b.Program, exit, r.excerpt)
	case r.troubled:
		return 0, fmt.Errorf("%s reported a fault, so its file is not used: %s", b.Program, r.excerpt)
	case r.rows < 0:
		return 0, fmt.Errorf("%s did not say how many rows it copied, so its file is not used: %s", b.Program, r.excerpt)
	}
	return r.rows, nil
}
