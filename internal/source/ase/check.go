package ase

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/wire/charset"
)

// lowLogBytes is the free log space below which check warns.
const lowLogBytes = 16 << 20

// Check implements [pipeline.Catalog].
func (s *Source) Check(ctx context.Context, tables []*pipeline.Table, fresh func(*change.Table) bool) ([]pipeline.Finding, error) {
	server, err := s.Server(ctx)
	if err != nil {
		return nil, err
	}
	findings := append(s.connectionFindings(server), charsetFindings(server)...)
	if s.settings.Capture != config.CaptureNone {
		if findings, err = s.checkLog(ctx, server, findings); err != nil {
			return nil, err
		}
	}
	probes := make([]*Task, len(tables))
	for i, t := range tables {
		sql, err := selectSQL(t, "1 = 0")
		if err != nil && !t.WasStarted() {
			return nil, err
		}
		probes[i] = &Task{SQL: sql, Err: err}
	}
	s.RunAll(ctx, slices.DeleteFunc(slices.Clone(probes), func(p *Task) bool { return p.Err != nil }))
	for i, t := range tables {
		f := pipeline.Finding{Severity: pipeline.Unmet, Table: t.Source}
		switch err := probes[i].Err; {
		case err == nil:
			more, err := s.checkKey(ctx, t, fresh(t.Table))
			if err != nil {
				return nil, err
			}
			findings = append(append(findings, more...), columnFindings(t, server)...)
			continue
		case errors.As(err, new(*config.Error)):
			f.Message = err.Error()
		case IsDenied(err):
			f.Message = fmt.Sprintf("user %s may not read it; have its owner grant select", server.User)
			f.SQL = fmt.Sprintf("grant select on %s to %s\ngo\n", QuoteName(t.Source), Quote(server.User))
		case change.IsTransient(err), ctx.Err() != nil:
			return nil, err
		case t.Settings.Where != "":
			f.Message = fmt.Sprintf("the source refuses its where; correct line %d of the file: %v", t.Settings.Line, err)
		default:
			f.Message = fmt.Sprintf("the source refuses to read it: %v", err)
		}
		findings = append(findings, f)
	}
	return findings, nil
}

func (s *Source) connectionFindings(server *Server) []pipeline.Finding {
	var message string
	switch mode := s.settings.TLS.Mode; {
	case mode == config.TLSInsecure:
		message = "TLS to the source does not check its certificate; set source.tls.mode to verify"
	case mode == config.TLSOff && server.PasswordEncrypted:
		message = "TLS to the source is off, so rows cross the network in clear; set source.tls.mode to verify"
	case mode == config.TLSOff:
		message = "TLS to the source is off, so the password and rows cross the network in clear; set source.tls.mode to verify"
	default:
		return nil
	}
	return []pipeline.Finding{{Severity: pipeline.Warning, Message: message}}
}

// charsetFindings is for a source.charset that was not meant to overrule the server, since
// every byte is valid in most sets, and nothing else would tell.
func charsetFindings(server *Server) []pipeline.Finding {
	if labelled, err := charset.Lookup(server.Label); err != nil || labelled == server.Codec {
		return nil
	}
	return []pipeline.Finding{{Severity: pipeline.Warning, Message: fmt.Sprintf(
		"source.charset reads text as %s, though the server says that it is %s; remove the key, unless the server is wrong", server.Charset, server.Label)}}
}

func (s *Source) checkLog(ctx context.Context, server *Server, findings []pipeline.Finding) ([]pipeline.Finding, error) {
	var free int64
	err := s.Rows(ctx, "select lct_admin('logsegment_freepages', db_id())", func(q *Query) { free = q.Int(0) * int64(server.PageSize) })
	database, why := s.settings.Endpoint.Database, "triggers log each change again"
	if s.settings.Capture.ReadsLog() {
		why = "it is kept until Syphon has read it"
	}
	switch {
	case err != nil && (Number(err) == 0 || change.IsTransient(err)):
		return nil, err
	case err != nil:
		findings = append(findings, pipeline.Finding{Severity: pipeline.Note, Message: fmt.Sprintf(
			"this login cannot see how full the log is (%v); leave room in it, since %s", err, why)})
	case free < lowLogBytes:
		findings = append(findings, pipeline.Finding{Severity: pipeline.Warning,
			Message: fmt.Sprintf("the transaction log of %s has only %d KiB free, and %s; dump it or extend it", database, free>>10, why),
			SQL:     fmt.Sprintf("use master\ngo\ndump transaction %[1]s to 'FILE'\ngo\n-- or\nalter database %[1]s log on DEVICE = '500M'\ngo\n", Quote(database)),
		})
	}
	return findings, nil
}

// checkKey looks for duplicates of a key that no index enforces, since the
// target would keep only one row of each.
func (s *Source) checkKey(ctx context.Context, t *pipeline.Table, fresh bool) ([]pipeline.Finding, error) {
	if len(t.Key) == 0 || t.KeyIsEnforced() {
		return nil, nil
	}
	key := List(t.Key, func(i int) string { return Quote(t.Columns[i].Source) })
	f := pipeline.Finding{Severity: pipeline.Warning, Table: t.Source,
		Message: "no unique index enforces its key, so rows that come to share a key become one row on the target"}
	if !t.Definition.View {
		f.SQL = fmt.Sprintf("create unique index %s on %s (%s)\ngo\n", Quote(t.Source.Table+"_key"), QuoteName(t.Source), key)
	}
	if !fresh {
		return []pipeline.Finding{f}, nil
	}
	from, err := fromSQL(t)
	if err != nil {
		return nil, err
	}
	err = s.Rows(ctx, fmt.Sprintf("select top 1 %[1]s %[2]s group by %[1]s having count(*) > 1", key, from), func(q *Query) {
		var b change.Batch
		b.Reset(t.Table)
		_, row := b.AddRow()
		if d, err := NewDecoder(q, 0, t, t.Key); err == nil {
			_ = d.Decode(q.Values(), row) // a cell that cannot be read shows as ?
		}
		f.Severity, f.SQL = pipeline.Unmet, ""
		f.Message = fmt.Sprintf("its key is not unique, since several rows have %s; give a key that is", row.KeyString())
	})
	return []pipeline.Finding{f}, err
}

// columnFindings warns that an nchar(n) is sized in bytes, for n characters of
// the widest kind, and so holds more than n narrow ones.
func columnFindings(t *pipeline.Table, server *Server) []pipeline.Finding {
	var findings []pipeline.Finding
	for i, column := range t.Columns {
		if c := t.Column(i); server.NCharSize > 1 && (c.Native == "nchar" || c.Native == "nvarchar") && column.TargetType == "" {
			findings = append(findings, pipeline.Finding{Severity: pipeline.Note, Table: t.Source, Message: fmt.Sprintf(
				"column %s is %s(%d), but on this server holds up to %d narrow characters; if it does, give it varchar(%[4]d) under `types`",
				c.Name, c.Native, c.Type.Length, c.Size)})
		}
	}
	return findings
}
