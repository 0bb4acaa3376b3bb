package triggers

import (
	"context"
	"fmt"

	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/source/ase"
)

// CheckDatabase implements [pipeline.Installer].
func (c *Capture) CheckDatabase(ctx context.Context) (findings []pipeline.Finding, _ error) {
	inv, err := c.readTables(ctx, "o.type = 'U'")
	if err == nil {
		err = c.readPrivileges(ctx, inv)
	}
	if err != nil {
		return nil, err
	}
	// A login needs no such rights once a DBA has done the setup, or if one is to.
	severity := pipeline.Unmet
	if c.source.Settings().ManualSetup() {
		severity = pipeline.Note
	}
	var own, others int
	for name := range inv.tables {
		switch {
		case name.Table == c.stateTable() && severity == pipeline.Unmet:
			severity = pipeline.Warning
		case ase.IsOurs(name.Table):
		case inv.needsGrants(name):
			others++
		default:
			own++
		}
	}
	const byDBA = "have a DBA run the output of `syphon setup --print FILE`"
	if !inv.createsTables && (own > 0 || others == 0) {
		findings = append(findings, pipeline.Finding{Severity: severity,
			Message: fmt.Sprintf("login %s cannot create change tables; have a DBA grant it that, or %s", inv.server.Login, byDBA),
			SQL:     fmt.Sprintf("grant create table to %s\ngo\n", ase.Quote(inv.server.User))})
	}
	if others > 0 {
		if own > 0 && severity == pipeline.Unmet {
			severity = pipeline.Warning
		}
		findings = append(findings, pipeline.Finding{Severity: severity,
			Message: fmt.Sprintf("login %s has no sa_role, so it can manage triggers only on the tables that it owns, which are %d of %d; "+
				"for the others, log in as their owner, grant the role, or set source.setup to manual and %s", inv.server.Login, own, own+others, byDBA),
			SQL: fmt.Sprintf("use master\ngo\ngrant role sa_role to %s\ngo\n", ase.Quote(inv.server.Login))})
	}
	if distrust := inv.distrust(nil); distrust != "" {
		findings = append(findings, pipeline.Finding{Severity: pipeline.Note, Message: distrust + withoutImages})
	}
	return findings, nil
}
