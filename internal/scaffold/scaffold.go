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

// wording is what differs between the files of two kinds of source.
type wording struct {
	passwordVariable string
	// capture ends the source's first lines, and unseen is what a capture can miss.
	capture, unseen string
	owner, keyless  string
}

var wordings = map[config.EndpointKind]wording{
	config.ASE: {
		passwordVariable: "ASE_PASSWORD",
		capture: `  capture: triggers                # or repagent or logscan, to read the log; or none, to copy only
  # setup: manual                  # a DBA runs the output of syphon setup --print
  # keep_delivered: 24h            # keep delivered changes on the source, for audit
`,
		unseen: "what fires no trigger, such as bcp and writetext",
		owner:  "dbo", keyless: "no key, so it is copied only unless you give one",
	},
	config.Anywhere: {
		passwordVariable: "SQLANY_PASSWORD",
		capture: `  capture: dbtran                  # reads the log; or none, to copy only
  # poll: 1s                       # how often to look for new commits
  # exclude_users: [syphon_writer] # leave out their changes, as a two-way pair must
`,
		unseen: "what never reached the log, or was changed on the target",
		owner:  "dba", keyless: "no key, so writers wait while it is copied, unless you give one",
	},
}

// PasswordVariable is where the file takes the source's password from.
func PasswordVariable(kind config.EndpointKind) string { return wordings[kind].passwordVariable }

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
	words := wordings[o.Source.Endpoint.Kind]
	fmt.Fprintf(&b, head, config.Version, scalar(o.Name), scalar(o.Source.Endpoint.String()), words.passwordVariable,
		words.capture+clientSettings(o.Source)+sourceSettings(o.Source), scalar(o.Target), words.unseen)
	for _, d := range definitions {
		b.WriteString(entry(d, words))
	}
	return b.String() + fmt.Sprintf(tail, words.owner), nil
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
%s
target:
  # postgres://user@host/database, sqlanywhere://user@host/database, kafka://host:9092, sqlite:FILE, jsonl:FILE or jsonl:-
  url: %s
  # password: ${env:PGPASSWORD}
  # existing: refuse               # rows already there: refuse, merge or truncate

# Only a comparison is sure to find %s.
# verify: {every: 24h, repair: true}

tables:
`

const tail = `  # A pattern, and a table with settings:
  # - %[1]s.order_*
  # - name: %[1]s.lines
  #   key: [order_id, line_no]
  #   exclude: [scan]
  #   where: status <> 'draft'
`

func clientSettings(s *config.Source) string {
	if s.Endpoint.Kind != config.Anywhere {
		return ""
	}
	client := "  # client: /opt/sqlanywhere17     # the folder of SAP's client, if SQLANY17 does not name it\n"
	if s.Client != "" {
		client = "  client: " + scalar(s.Client) + "\n"
	}
	if s.Server == "" {
		return client + "  # server: NAME                   # for a host that runs several servers\n"
	}
	return client + "  server: " + scalar(s.Server) + "\n"
}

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

func entry(d *pipeline.Definition, words wording) string {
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
		comment = fmt.Sprintf("rows: about %d; %s", d.Rows, words.keyless)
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
