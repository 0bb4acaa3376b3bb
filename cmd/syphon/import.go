package main

import (
	"errors"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/syphon-cdc/syphon/internal/arcion"
	"github.com/syphon-cdc/syphon/internal/config"
)

func (a *app) importCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import TOOL FILE...",
		Short: "Make a pipeline file from another tool's configuration",
		Args: func(*cobra.Command, []string) error {
			return errors.New("import needs the tool's name, which is arcion, and then its files")
		},
		Run: func(*cobra.Command, []string) {}, // without which the arguments are not checked
	}
	cmd.AddCommand(a.importArcionCommand())
	return cmd
}

func (a *app) importArcionCommand() *cobra.Command {
	var options arcion.Options
	var output string
	cmd := &cobra.Command{
		Use:   "arcion CONNECTION.yaml [EXTRACTOR.yaml]",
		Short: "Print the pipeline file for Arcion's configuration of an ASE source",
		Long: `Print the pipeline file for Arcion's configuration of an ASE source.

What is left to do, and each setting that is not carried, is listed in its comments
and on standard error. Passwords become references to environment variables.`,
		Example: "  syphon import arcion sybasease_src.yaml sybasease.yaml --target postgres://app@pg1/app -o shop.yaml",
		Args:    cobra.RangeArgs(1, 2),
		RunE: func(_ *cobra.Command, args []string) error {
			if u, err := url.Parse(options.Target); err != nil || hasPassword(u) {
				return config.Errorf(0, "--target must be a URL with no password; set target.password in the file")
			}
			var files [2]arcion.File
			for i, path := range args {
				data, err := config.ReadFile(path)
				if err != nil {
					return config.Errorf(0, "cannot read Arcion's file: %v", err)
				}
				files[i] = arcion.File{Name: path, Data: data}
			}
			result, err := arcion.Import(files[0], files[1], options)
			if err != nil {
				return err
			}
			if output != "-" {
				a.file = output
			}
			for _, note := range result.Notes {
				a.console.Log.Warn(note.Topic.String() + ": " + note.Text)
			}
			return a.writeNewFile(output, string(result.YAML))
		},
	}
	flags := cmd.Flags()
	flags.StringVarP(&output, "output", "o", "-", "the `file` to create, or - for standard output")
	flags.StringVar(&options.Name, "name", "", "the pipeline's `name` (default the database's)")
	flags.StringVar(&options.Target, "target", "", "the target's `URL` (default a local PostgreSQL)")
	return cmd
}
