package logscan

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/syphon-cdc/syphon/internal/broker"
	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/source/ase"
	"github.com/syphon-cdc/syphon/internal/source/ase/logged"
	"github.com/syphon-cdc/syphon/internal/source/ase/logscan/proof"
)

const (
	experimental = "`capture: logscan` is experimental: it has never run on a real ASE, so compare the target with `syphon verify FILE` now and then"
	keyless      = "it has no key, which `capture: logscan` needs; give it a primary key, or name unique columns with `key`"
)

// Bits of master..sysdatabases.
const (
	truncatesOnCheckpoint = 8 // status
	databaseEncrypted     = 1 // status5
)

// findings collects those of the database, or of one table.
type findings []pipeline.Finding

// add takes SQL as batches.
func (f *findings) add(severity pipeline.Severity, message string, sql ...string) {
	finding := pipeline.Finding{Severity: severity, Message: message}
	for _, batch := range sql {
		finding.SQL += batch + "\ngo\n"
	}
	*f = append(*f, finding)
}

// CheckDatabase implements [pipeline.Installer].
func (c *Station) CheckDatabase(ctx context.Context) ([]pipeline.Finding, error) {
	plans, err := c.PlanSetup(ctx, nil, pipeline.Owner{})
	if err != nil {
		return nil, err
	}
	return plans[0].Findings, nil
}

// foreign refuses a database whose log is someone else's. Without the target, whose state
// would tell, a point may be this pipeline's own.
func (c *Station) foreign(inv *inventory, owner pipeline.Owner) (f findings) {
	database := ase.Literal(c.settings.Endpoint.Database)
	switch {
	case inv.point.agent:
		f.add(pipeline.Unmet, "the database has a Replication Agent, which needs its one secondary truncation point; use `capture: triggers`, or disable the agent if nothing needs it",
			"exec sp_stop_rep_agent "+database, "exec sp_config_rep_agent "+database+", 'disable'")
	case !inv.point.set || inv.ours:
	case owner.Address == "", owner.Hold != "" && len(c.options.Addresses) > 1:
		// A target that was down has an old record. A run hears the others' before it decides.
		f.add(pipeline.Warning, "the database's secondary truncation point is set; unless that is this pipeline's own, a run refuses it")
	default:
		f.add(pipeline.Unmet, c.notOurs(inv.point), "use "+ase.Quote(c.settings.Endpoint.Database), releaseSQL)
	}
	return f
}

// checkDatabase takes the shapes of the tables, of which there may be none to go by.
func (c *Station) checkDatabase(ctx context.Context, h host, shapes map[int32]*shape) (f findings, _ error) {
	f.add(pipeline.Warning, experimental)
	c.checkSettings(h, &f)
	fragments, err := readFragments(ctx, c.source)
	for _, check := range []func(context.Context, host, *findings) error{c.checkLogins, c.checkOptions} {
		if err == nil {
			err = check(ctx, h, &f)
		}
	}
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(fragments, func(part fragment) bool { return part.hasData() && part.segments&segmentLog != 0 }); i >= 0 {
		name := c.settings.Endpoint.Database
		f.add(pipeline.Unmet, fmt.Sprintf("the database has mixed log and data on device %s; have a DBA move the log to a device of its own", fragments[i].device),
			"use master", "alter database "+ase.Quote(name)+" log on DEVICE = '500M'", "exec sp_logdevice "+ase.Literal(name)+", 'DEVICE'")
	}
	// Once the capture is open, its polls tell.
	shut := false
	if c.share.WhileShut(func() { shut = true }); !shut {
		return f, nil
	}
	held, _ := c.Held(ctx) // status says why not
	for _, warning := range held.Warnings {
		f.add(pipeline.Warning, warning)
	}
	if c.settings.LogScan.Mark || len(shapes) > 0 && !slices.ContainsFunc(slices.Collect(maps.Values(shapes)), c.paged) {
		return f, nil
	}
	f.add(pipeline.Note, "an update of an unmarked table makes Syphon checkpoint the database, at most once in each source.poll, and read every row of its page again; source.logscan.mark spares both")
	first := len(f)
	err = c.checkDevices(ctx, fragments, &f)
	for i := first; len(shapes) == 0 && i < len(f); i++ {
		f[i].Severity, f[i].Message = pipeline.Warning, "for a table that is not marked, "+f[i].Message
	}
	return f, err
}

func (c *Station) checkSettings(h host, f *findings) {
	scan := &c.settings.LogScan
	switch stuck := "selftest has found no way to move this server's truncation point, so its log can never be truncated while the pipeline exists"; {
	case h.proof == nil:
		f.add(pipeline.Unmet, unproven)
	case h.proof.Advance == proof.ByPageID:
	case scan.AcceptGrowth:
		f.add(pipeline.Warning, fmt.Sprintf("%s; on_full acts at the max_backlog of %d log records", stuck, c.settings.MaxBacklog))
	default:
		f.add(pipeline.Unmet, stuck+"; use another capture, or accept that with source.logscan.accept_growth, and set source.max_backlog")
	}
	if scan.DumpLog {
		f.add(pipeline.Warning, "source.logscan.dump_log truncates the log with no backup, so the database can be recovered only to its last full dump")
	}
}

func (c *Station) checkLogins(ctx context.Context, h host, f *findings) error {
	for _, need := range [][2]string{{"sa_role", "reading the log, the truncation point and checkpoints need"}, {"sybase_ts_role", "dbcc log needs"}} {
		role, has := need[0], false
		if err := c.source.Rows(ctx, "select proc_role("+ase.Literal(role)+")", func(q *ase.Query) { has = q.Int(0) == 1 }); err != nil {
			return err
		}
		if !has {
			f.add(pipeline.Unmet, fmt.Sprintf("login %s lacks %s, or does not have it active, which %s; have a DBA grant it", h.Login, role, need[1]),
				"use master", fmt.Sprintf("grant role %s to %s", role, ase.Quote(h.Login)))
		}
	}
	for _, user := range c.settings.ExcludeUsers {
		known := false
		if err := c.source.Rows(ctx, "select suser_name(suser_id("+ase.Literal(user)+"))", func(q *ase.Query) { known = q.String(0) == user }); err == nil && !known {
			f.add(pipeline.Warning, fmt.Sprintf("source.exclude_users names %q, which is no login of the source in that letter case, and so excludes nothing; correct it", user))
		}
	}
	beat := c.settings.LogScan.Heartbeat
	if beat.Every == 0 || beat.Owner == "" {
		return nil
	}
	return c.source.Rows(ctx, "select count(*) from sysusers where name = "+ase.Literal(beat.Owner), func(q *ase.Query) {
		if q.Int(0) == 0 {
			f.add(pipeline.Unmet, fmt.Sprintf("source.logscan.heartbeat.owner is %q, which is no user of the database; correct it, or remove the key", beat.Owner))
		}
	})
}

func (c *Station) checkOptions(ctx context.Context, h host, f *findings) error {
	name, encryption := c.settings.Endpoint.Database, "0"
	if h.Major >= 16 {
		encryption = "status5"
	}
	return c.source.Rows(ctx, "select status, "+encryption+" from master..sysdatabases where dbid = db_id()", func(q *ase.Query) {
		if q.Int(0)&truncatesOnCheckpoint != 0 {
			f.add(pipeline.Unmet, "the database has `trunc log on chkpt`, with which any checkpoint frees a log that is not held; have a DBA turn it off, and dump the log instead",
				"use master", "exec sp_dboption "+ase.Literal(name)+", 'trunc log on chkpt', false", "use "+ase.Quote(name), "checkpoint")
		}
		if q.Int(1)&databaseEncrypted != 0 {
			f.add(pipeline.Unmet, "the database is encrypted, so its pages and log cannot be read as they are stored; use `capture: repagent` or `triggers`, or have a DBA decrypt it",
				"use master", "alter database "+ase.Quote(name)+" decrypt")
		}
	})
}

// checkDevices asks the broker about each device that has data. It has no need of the log's.
func (c *Station) checkDevices(ctx context.Context, fragments []fragment, f *findings) error {
	const alternative = "or set source.logscan.mark, which needs no broker"
	devices, err := c.options.Brokers(c.settings)
	if err != nil {
		return err
	}
	defer devices.Close()
	paths := map[string]string{}
	for _, part := range fragments {
		if part.hasData() {
			paths[part.device] = part.path
		}
	}
	for _, device := range slices.Sorted(maps.Keys(paths)) {
		path := paths[device]
		info, err := broker.Info{}, error(nil)
		if raw := strings.HasPrefix(path, "/dev/") && !strings.HasPrefix(path, "/dev/shm/"); !raw {
			info, err = devices.Stat(ctx, path)
		}
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(err, broker.ErrNotServed):
			f.add(pipeline.Unmet, fmt.Sprintf("the broker does not serve device %s, at %s; start it with that file's folder in --allow-paths, %s", device, path, alternative))
		case err != nil:
			f.add(pipeline.Unmet, fmt.Sprintf("the broker cannot be asked about device %s (%v); see to `syphon broker` on the source's host, %s", device, err, alternative))
			(*f)[len(*f)-1].Passing = change.IsTransient(err)
			return nil
		case !info.Regular:
			f.add(pipeline.Unmet, fmt.Sprintf("device %s, at %s, is a raw device, and the broker serves only files; have a DBA move it to a file, %s", device, path, alternative))
		}
	}
	return nil
}

// checkTable is for a table that is stored as s.
func (c *Station) checkTable(h host, t *pipeline.Table, s *shape) (f findings) {
	name, marks := ase.QuoteName(t.Source), !c.paged(s)
	switch {
	case len(t.Key) == 0:
		f.add(pipeline.Unmet, keyless, "alter table "+name+" add primary key (COLUMNS)")
	case !marks && !s.hasIndex(keyIndex(t)):
		f.add(pipeline.Unmet, "no unique index has just the columns of its key, and only one shows when an update changes a key; create one, or set source.logscan.mark",
			fmt.Sprintf("create unique index %s on %s (%s)", ase.Quote(t.Source.Table+"_key"), name, ase.List(t.Key, func(i int) string { return ase.Quote(t.Column(i).Name) })))
		fallthrough
	default:
		f = append(f, logged.ColumnFindings(t)...)
	}
	if !marks && len(c.settings.ExcludeUsers) > 0 {
		f.add(pipeline.Warning, "it is not marked, so another user's update is missed if one of source.exclude_users deletes or moves the row just after; set source.logscan.mark if both write to it")
	}
	if marks && !s.marked {
		f = append(f, logged.MarkFindings(t.Source)...)
	}
	if h.proof != nil {
		proven, variant := h.proof.Unmarked, "unmarked"
		if marks {
			proven, variant = h.proof.Schemes, "marked"
		}
		var sql []string
		if len(proven) > 0 {
			sql = append(sql, "alter table "+name+" lock "+proven[0])
		}
		if !slices.Contains(proven, s.scheme) {
			f.add(pipeline.Unmet, fmt.Sprintf("its lock scheme is %s, and selftest has not shown that such a table can be read %s on this server; run `syphon selftest FILE`, or change its lock scheme", s.scheme, variant), sql...)
		}
	}
	if s.compression != 0 {
		f.add(pipeline.Unmet, "it is compressed, or has compressed data, which cannot be decoded; turn that off and rebuild it, or use another capture",
			"alter table "+name+" set compression = none, lob_compression = off", "reorg rebuild "+name)
	}
	for _, column := range s.columns {
		if column.encrypted {
			f.add(pipeline.Unmet, fmt.Sprintf("column %s is encrypted, which cannot be decoded; leave the table out, use another capture, or have its owner decrypt the column", column.name),
				"alter table "+name+" modify "+ase.Quote(column.name)+" decrypt")
		} else if column.inRow {
			f.add(pipeline.Unmet, fmt.Sprintf("column %s keeps long values in the row, which cannot be decoded; leave the table out, or use another capture", column.name))
		}
	}
	for i := range f {
		f[i].Table = t.Source
	}
	return f
}
