package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/console"
)

// app is what the commands share.
type app struct {
	stdout   io.Writer
	console  *console.Console
	stateDir string
	// file is the pipeline file, once a command has been given one.
	file string
	// targets are those that --target names. several is set if the file has more than one,
	// and current is the one that is being reported on.
	targets []string
	several bool
	current string
}

func (a *app) stateFolder() (string, error) {
	if a.stateDir != "" {
		return a.stateDir, nil
	}
	if dir := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		return filepath.Join(dir, "syphon"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", config.Errorf(0, "there is no folder for local state (%v); give one with --state", err)
	}
	return filepath.Join(home, ".local", "state", "syphon"), nil
}

// logFormat is the flag's value. It sets the console's format as soon as it is parsed.
type logFormat struct{ *console.Console }

func (f logFormat) Set(text string) error { return f.SetFormat(console.Format(strings.ToLower(text))) }
func (f logFormat) String() string        { return string(f.Format()) }
func (logFormat) Type() string            { return "format" }

func (a *app) addLogFormatFlag(root *cobra.Command) {
	root.PersistentFlags().Var(logFormat{a.console}, "log-format", "`format` of what goes to standard error: text, or json for one object a line")
	// This fails only for a flag that does not exist.
	_ = root.RegisterFlagCompletionFunc("log-format", cobra.FixedCompletions([]string{"text", "json"}, cobra.ShellCompDirectiveNoFileComp))
}

// findLogFormat is for a command line whose parsing may have failed before it came to the flag.
func (a *app) findLogFormat(args []string) {
	for i, arg := range args {
		if value, ok := strings.CutPrefix(arg, "--log-format="); ok {
			_ = logFormat{a.console}.Set(value) // one fault is enough to report
		} else if i > 0 && args[i-1] == "--log-format" {
			_ = logFormat{a.console}.Set(arg)
		}
	}
}

var (
	filePlaceholder = regexp.MustCompile("(`syphon [a-z -]+ )FILE")
	plainPath       = regexp.MustCompile(`^[\w./-]+$`)
)

// nameFile puts the pipeline file into the commands that a message suggests,
// where that leaves them ready to paste.
func (a *app) nameFile(text string) string {
	if text = a.nameTarget(text); !plainPath.MatchString(a.file) {
		return text
	}
	return filePlaceholder.ReplaceAllString(text, "${1}"+a.file)
}

func (a *app) printf(format string, args ...any) {
	_, _ = io.WriteString(a.stdout, a.nameFile(fmt.Sprintf(format, args...)))
}

func writeJSON[T any](w io.Writer, v T) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(v)
}

func joinWords(text string) string { return strings.Join(strings.Fields(text), " ") }

// fileCommand is a command whose first argument is a pipeline file. It takes
// tables after that if its usage line says so.
func fileCommand(use, short, long string, run func(ctx context.Context, file string, tables []string) error) *cobra.Command {
	takesTables := strings.Contains(use, "TABLE")
	return &cobra.Command{
		Use:   use,
		Short: short,
		Long:  short + ".\n\n" + long,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return fmt.Errorf("%s needs a pipeline file", cmd.Name())
			}
			if len(args) > 1 && !takesTables {
				return fmt.Errorf("%s takes one pipeline file, and no more arguments", cmd.Name())
			}
			return nil
		},
		ValidArgsFunction: func(_ *cobra.Command, args []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
			if len(args) == 0 {
				return []string{"yaml", "yml"}, cobra.ShellCompDirectiveFilterFileExt
			}
			var names []string
			if cfg, err := config.Load(args[0]); err == nil && takesTables {
				for _, t := range cfg.Tables {
					names = append(names, t.Name)
				}
			}
			return names, cobra.ShellCompDirectiveNoFileComp
		},
		RunE: func(cmd *cobra.Command, args []string) error { return run(cmd.Context(), args[0], args[1:]) },
	}
}
