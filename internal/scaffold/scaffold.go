// Package scaffold writes a first pipeline file from a source's catalog.
package scaffold

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/pipeline"
)

// PasswordVariable is where the file takes the source's password from.
const PasswordVariable = "ASE_PASSWORD"

// Options are the parts of the file that the catalog cannot give.
type Options struct {
	// Name defaults to the database's.
	Name   string
	Source *config.Source
	// Target defaults to a local PostgreSQL. It must hold no password.
	Target string
}

// File returns a pipeline file that lists every table, with views commented
// out. It holds no password.
func File(ctx context.Context, catalog pipeline.Catalog, o Options) (string, error) {
	objects, err := catalog.List(ctx)
	if err != nil {
		return "", err
	}
	database := o.Source.Endpoint.Database
	if !slices.ContainsFunc(objects, func(o pipeline.Object) bool { return !o.View }) {
		return "", fmt.Errorf("database %s has no tables; check the database in the URL", database)
	}
	// A name that cannot be written in SQL would fail the whole catalog.
	objects = slices.DeleteFunc(objects, func(o pipeline.Object) bool { return strings.ContainsAny(o.Name.String(), "]\r\n\x00") })
	definitions, err := catalog.Describe(ctx, objects)
	if err != nil {
		return "", err
	}
	if o.Name == "" {
		o.Name = strings.Trim(notInName.ReplaceAllString(database, "_"), "_.-")
	}
	if o.Target == "" {
		o.Target = "postgres://postgres@localhost:5432/" + strings.ToLower(o.Name)
	}
	var b strings.Builder
	fmt.Fprintf(&b, head, config.Version, scalar(o.Name), scalar(o.Source.Endpoint.String()), PasswordVariable, sourceSettings(o.Source), scalar(o.Target))
	for _, d := range definitions {
		b.WriteString(entry(d))
	}
	return b.String() + tail, nil
}

const head = `# One Syphon pipeline. Set the target, keep the tables that you want, and then:
#
#   syphon check FILE    lists what is missing, and changes nothing
#   syphon run FILE      copies the tables and follows their changes
version: %d
name: %s

source:
  url: %s
  password: ${env:%s}    # or ${file:PATH}
  capture: triggers                # or repagent, to read the log; or none, to copy only
  # setup: manual                  # a DBA runs the output of syphon setup --print
  # keep_delivered: 24h            # keep delivered changes on the source, for audit
%s
target:
  # postgres://user@host/database, sqlite:FILE, jsonl:FILE or jsonl:-
  url: %s
  # password: ${env:PGPASSWORD}
  # existing: refuse               # rows already there: refuse, merge or truncate

# Only a comparison is sure to find what fires no trigger, such as bcp and writetext.
# verify: {every: 24h, repair: true}

tables:
`

const tail = `  # A pattern, and a table with settings:
  # - dbo.order_*
  # - name: dbo.lines
  #   key: [order_id, line_no]
  #   exclude: [scan]
  #   where: status <> 'draft'
`

func sourceSettings(s *config.Source) string {
	text := "  # charset: cp1252                # what the bytes really are, if the server's label is wrong\n"
	if s.Charset != "" {
		text = "  charset: " + scalar(s.Charset) + "\n"
	}
	if s.TLS.Mode == config.TLSOff {
		return text + "  # tls: {mode: verify, ca: ca.pem}\n"
	}
	text += "  tls:\n    mode: " + string(s.TLS.Mode) + "\n"
	for _, file := range [][2]string{{"ca", s.TLS.CA}, {"cert", s.TLS.Cert}, {"key", s.TLS.Key}, {"server_name", s.TLS.ServerName}} {
		if file[1] != "" {
			text += "    " + file[0] + ": " + scalar(file[1]) + "\n"
		}
	}
	return text
}

func entry(d *pipeline.Definition) string {
	name := scalar(d.Name.String())
	if d.View {
		return fmt.Sprintf("  # - %-30s # a view, which can be copied only\n", name)
	}
	var key, unreadable []string
	for _, i := range d.NaturalKey() {
		key = append(key, scalar(d.Columns[i].Name))
	}
	for _, c := range d.Columns {
		if c.Type.Kind == 0 {
			unreadable = append(unreadable, scalar(c.Name))
		}
	}
	comment := fmt.Sprintf("rows: about %d; key: %s", d.Rows, strings.Join(key, ", "))
	if key == nil {
		comment = fmt.Sprintf("rows: about %d; no key, so it is copied only unless you give one", d.Rows)
	}
	if unreadable == nil {
		return fmt.Sprintf("  - %-32s # %s\n", name, comment)
	}
	return fmt.Sprintf("  - name: %-26s # %s\n    exclude: [%s] # of types that Syphon cannot read\n", name, comment, strings.Join(unreadable, ", "))
}

var (
	notInName = regexp.MustCompile(`[^\pL\pN_.-]+`)
	plain     = regexp.MustCompile(`^[A-Za-z_/]([\w.@/:-]*\w)?$`)
)

// scalar quotes text unless YAML is sure to read it as it stands.
func scalar(text string) string {
	if plain.MatchString(text) && !strings.EqualFold(text, "null") {
		return text
	}
	return strconv.Quote(text)
}
