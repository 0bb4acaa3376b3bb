package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/console"
	"github.com/syphon-cdc/syphon/internal/decode"
	"github.com/syphon-cdc/syphon/internal/wire/charset"
)

func (a *app) decodeCommand() *cobra.Command {
	var charsetName string
	cmd := &cobra.Command{
		Use:   "decode ltl FILE...",
		Short: "Print the committed changes in raw capture files",
		Long: `Print the committed changes in raw capture files, as JSON lines.

Each file holds whole messages from ASE's Replication Agent, without packet
headers; - is standard input. They are read in the order given, as one stream.`,
		Args: func(_ *cobra.Command, args []string) error {
			switch {
			case len(args) == 0 || args[0] != "ltl" && args[0] != "dbtran":
				return errors.New("decode needs a format first, which is ltl")
			case len(args) == 1 && args[0] == "ltl":
				return errors.New("decode needs a file, or - for standard input")
			}
			return nil
		},
		ValidArgsFunction: func(_ *cobra.Command, args []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
			if len(args) == 0 {
				return []string{"ltl"}, cobra.ShellCompDirectiveNoFileComp
			}
			return nil, cobra.ShellCompDirectiveDefault
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if args[0] == "dbtran" {
				return errors.New("this version of Syphon cannot decode dbtran files")
			}
			return a.decodeLTL(cmd.Context(), args[1:], charsetName, cmd.InOrStdin())
		},
	}
	cmd.Flags().StringVar(&charsetName, "charset", "iso_1", "ASE's `name` for the character set of the strings")
	// This fails only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc("charset", cobra.FixedCompletions(charset.Names(), cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func (a *app) decodeLTL(ctx context.Context, files []string, charsetName string, stdin io.Reader) error {
	cs, err := charset.Lookup(charsetName)
	if err != nil {
		return config.Errorf(0, "%v", err)
	}
	stream := decode.NewLTL(a.stdout, cs, func(note string) {
		_, _ = fmt.Fprintln(a.console, "note:", console.OneLine(note))
	})
	for _, file := range files {
		payload, err := readInput(ctx, file, stdin)
		if err != nil {
			return err
		}
		if file == "-" {
			file = "standard input"
		}
		if err := stream.Read(file, payload); err != nil {
			return err
		}
	}
	stream.Finish()
	return nil
}

// readInput reads in the background, because a signal does not end a read from
// a terminal or pipe.
func readInput(ctx context.Context, file string, stdin io.Reader) ([]byte, error) {
	var payload []byte
	done := make(chan error, 1)
	go func() {
		var err error
		if file == "-" {
			payload, err = io.ReadAll(stdin)
		} else {
			payload, err = os.ReadFile(file)
		}
		done <- err
	}()
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case err := <-done:
		if err != nil {
			return nil, config.Errorf(0, "%v", err)
		}
		return payload, nil
	}
}
