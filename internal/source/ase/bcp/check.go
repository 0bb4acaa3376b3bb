package bcp

import (
	"context"
	"fmt"

	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/source/ase"
)

const (
	actionCreateView = 207 // sysprotects.action
	protectRevoked   = 2   // sysprotects.protecttype

	tooWide = "its view for bcp would need %d columns, and ASE allows %d; leave some out, or use `copy: {method: query}`"
)

// Check implements [pipeline.Extractor].
func (e *Extractor) Check(ctx context.Context, tables []*pipeline.Table) ([]pipeline.Finding, error) {
	server, err := e.source.Server(ctx)
	if err != nil {
		return nil, err
	}
	var findings []pipeline.Finding
	if _, err := locate(&e.settings.BCP); err != nil {
		findings = append(findings, pipeline.Finding{Severity: pipeline.Unmet, Message: err.Error()})
	}
	if e.settings.TLS.Mode == config.TLSInsecure {
		findings = append(findings, pipeline.Finding{Severity: pipeline.Warning,
			Message: "bcp checks the server's certificate even under `source.tls.mode: insecure`; set source.tls.ca and server_name to match it"})
	}
	creates := server.User == "dbo"
	if !creates {
		err := e.source.Rows(ctx, fmt.Sprintf(`select 1 from sysprotects p, sysusers g, sysusers me
where p.action = %d and p.protecttype <> %d and p.uid = g.uid and me.uid = user_id()
and (g.uid in (0, me.uid, me.gid) or proc_role(g.name) = 1)`, actionCreateView, protectRevoked), func(*ase.Query) { creates = true })
		if err != nil {
			return nil, err
		}
	}
	if !creates {
		findings = append(findings, pipeline.Finding{Severity: pipeline.Unmet,
			Message: fmt.Sprintf("user %s may not create views, and bcp reads each chunk through one; have the database's owner grant that", server.User),
			SQL:     fmt.Sprintf("grant create view to %s\ngo\n", ase.Quote(server.User)),
		})
	}
	for _, t := range tables {
		if n := len(fields(t)); n > maxFields {
			findings = append(findings, pipeline.Finding{Severity: pipeline.Unmet, Table: t.Source, Message: fmt.Sprintf(tooWide, n, maxFields)})
		}
	}
	return findings, nil
}
