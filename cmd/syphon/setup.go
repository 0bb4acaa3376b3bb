package main

import (
	"context"
	"io"
	"log/slog"
	"slices"

	"github.com/spf13/cobra"

	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/pipeline"
)

const printUsage = "only show the SQL, for a DBA to review and run"

func (a *app) setupCommand() *cobra.Command {
	var show, adopt bool
	cmd := fileCommand("setup FILE [TABLE...]", "Set up capture on the source",
		"It adds only what is missing. `syphon run` does this itself, unless source.setup is manual.",
		func(ctx context.Context, file string, tables []string) error {
			if adopt && (show || len(tables) > 0) {
				return config.Errorf(0, "--adopt is for the whole pipeline, and cannot be printed")
			}
			if show {
				return a.withGroup(file, allTargets, func(group pipeline.Group) error { return a.printSetup(ctx, group, tables) })
			}
			how := allTargets
			if adopt {
				how = namedTargets
			}
			return a.withEach(ctx, file, how, func(p *pipeline.Pipeline) error {
				if adopt {
					if err := p.Adopt(ctx); err != nil {
						return err
					}
					p.Log.Info("the capture objects now belong to this target", "address", p.Address)
				}
				plans, err := p.PlanSetup(ctx, tables)
				if err != nil {
					return err
				}
				noteIfIdle(p.Log, plans, "nothing to set up")
				return p.Setup(ctx, plans)
			})
		})
	cmd.Flags().BoolVar(&show, "print", false, printUsage)
	cmd.Flags().BoolVar(&adopt, "adopt", false, "join the file's source and target, after either has moved or been replaced")
	return cmd
}

func (a *app) printSetup(ctx context.Context, group pipeline.Group, tables []string) error {
	if err := group.Reach(ctx); err != nil {
		return err
	}
	plans, err := group.PlanSetup(ctx, tables)
	if err != nil {
		return err
	}
	noteIfIdle(a.console.Log, plans, "nothing to set up")
	return a.printScript(group[0], plans)
}

func noteIfIdle(log *slog.Logger, plans []pipeline.Plan, note string) {
	if pipeline.Refusal(plans) == nil && !slices.ContainsFunc(plans, func(p pipeline.Plan) bool { return len(p.Steps) > 0 }) {
		log.Info(note)
	}
}

// printScript shows what can be done, and then reports what cannot.
func (a *app) printScript(p *pipeline.Pipeline, plans []pipeline.Plan) error {
	if _, err := io.WriteString(a.stdout, p.Script(plans)); err != nil {
		return err
	}
	return pipeline.Refusal(plans)
}
