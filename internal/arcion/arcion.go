// Package arcion turns the configuration of Arcion's Replicant, for a source of SAP ASE, into a
// pipeline file.
package arcion

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/syphon-cdc/syphon/internal/config"
)

// File is one of Arcion's files. Its name is for messages.
type File struct {
	Name string
	Data []byte
}

// Options are what a pipeline needs and those files do not hold. Each has a default.
type Options struct {
	Name, Target string
}

// Topic is what a note is about.
type Topic uint8

// The topics, in the order that they are shown.
const (
	// ToDo is something to settle before the first run.
	ToDo Topic = iota
	// Differs is a setting that is carried, but not to the very same effect.
	Differs
	// Needless is a setting that has no meaning here.
	Needless
	// Unknown is a setting that Arcion's manual for ASE does not have.
	Unknown
	topics
)

var topicNames = [topics]string{ToDo: "to do", Differs: "differs", Needless: "no meaning here", Unknown: "unknown, and not carried"}

func (t Topic) String() string { return topicNames[t] }

// Note is one line for the user. It never has a password, or the value of an unknown setting.
type Note struct {
	Topic Topic
	Text  string
}

// Result is a pipeline file, which starts with its notes as comments.
type Result struct {
	YAML  []byte
	Notes []Note
	// Variables are those of the environment that the file refers to.
	Variables []string
}

// importer gathers the document. It keeps the first fault, so that each step need not.
type importer struct {
	doc       *config.Document
	notes     [topics][]Note
	variables []string
	err       error

	database string
	// clientCertificate is set if the connection shows one.
	clientCertificate bool
}

// Import reads a connection file and, unless that is zero, an extractor file. Its errors are
// of type *config.Error.
func Import(connection, extractor File, options Options) (*Result, error) {
	conn, err := read(connection)
	if err != nil {
		return nil, err
	}
	extract, err := read(extractor)
	if err != nil {
		return nil, err
	}
	if conn.get("type") == nil && (conn.get("snapshot") != nil || conn.get("realtime") != nil) {
		return nil, conn.errorf("is an extractor's; give the connection file first")
	}
	if extractor.Name != "" && extract.kind == blank {
		return nil, extract.errorf("is empty; give the extractor's file, or leave it out")
	}
	im := &importer{doc: config.NewDocument()}
	im.mendTables(extract)
	if err := cmp.Or(conn.refuseRepeats(), extract.refuseRepeats()); err != nil {
		return nil, err
	}
	im.connection(conn)
	im.snapshot(im.section(extract, "snapshot"))
	im.realtime(extract)
	im.complete(options)
	if im.err != nil {
		return nil, im.err
	}
	for _, s := range append(conn.untaken(), extract.untaken()...) {
		im.note(Unknown, nil, "%s (%s, line %d)", s.path, s.file, s.line)
	}
	return im.result()
}

// complete adds what Arcion keeps in other files.
func (im *importer) complete(options Options) {
	name := strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return r
		}
		return '_'
	}, im.database)
	name = fmt.Sprintf("%.63s", cmp.Or(strings.TrimLeft(name, "_"), "ase"))
	im.doc.Set(cmp.Or(options.Name, name), "name")
	im.doc.Set(cmp.Or(options.Target, "postgres://postgres@localhost:5432/"+strings.ToLower(name)), "target", "url")
	if options.Target == "" {
		im.note(ToDo, nil, "set target.url, since Arcion has its target in another file")
	}
	im.doc.Set("*", "tables", fmt.Sprint(im.doc.Len("tables")))
	im.note(ToDo, nil, `narrow "*" under tables, which is every table, since Arcion has its choice of them in a filter file`)
}

func (im *importer) result() (*Result, error) {
	r := &Result{Variables: im.variables}
	var text bytes.Buffer
	text.WriteString("# Imported from Arcion's configuration.\n")
	for topic, notes := range im.notes {
		if len(notes) > 0 {
			name := Topic(topic).String()
			fmt.Fprintf(&text, "#\n# %s%s:\n", strings.ToUpper(name[:1]), name[1:])
		}
		for _, note := range notes {
			fmt.Fprintf(&text, "# - %s\n", note.Text)
		}
		r.Notes = append(r.Notes, notes...)
	}
	r.YAML = append(append(text.Bytes(), '\n'), im.doc.YAML()...)
	if _, err := config.ParseDocument(r.YAML); err != nil {
		return nil, config.Errorf(0, "these files make no valid pipeline: %v", err)
	}
	return r, nil
}

// note tells of a setting, if there is one. The text stays one line, whatever a key holds.
func (im *importer) note(topic Topic, s *setting, format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	if s != nil {
		text = s.path + ": " + text
	}
	im.notes[topic] = append(im.notes[topic], Note{topic, strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return '?'
		}
		return r
	}, text)})
}

// needless lists a setting, if it is given.
func (im *importer) needless(s *setting, why string) {
	if s != nil {
		s.takeAll()
		im.note(Needless, s, "%s", why)
	}
}

func (im *importer) fail(s *setting, format string, args ...any) {
	if im.err == nil {
		im.err = s.errorf(format, args...)
	}
}

// set takes a key of ours by its dotted path.
func (im *importer) set(key, value string) { im.doc.Set(value, strings.Split(key, ".")...) }

func inFile(err error, name string) error {
	if e, ok := errors.AsType[*config.Error](err); ok {
		e.File = name
	}
	return err
}
