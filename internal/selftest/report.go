package selftest

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/syphon-cdc/syphon/internal/config"
)

// Report is the outcome of a run, fit to be published: it names no host, login
// or database, and quotes neither the server nor the user's data.
type Report struct {
	Syphon  string         `json:"syphon"`
	Server  Server         `json:"server"`
	Capture config.Capture `json:"capture"`
	Target  *Server        `json:"target,omitempty"`
	Passed  int            `json:"passed"`
	Failed  int            `json:"failed"`
	Skipped int            `json:"skipped"`
	Cases   []Result       `json:"cases"`
	// Transcript is nil unless dbtran was tried. It is no part of what may be published.
	Transcript *Transcript `json:"-"`
	// These are nil unless log scanning was tried. The listing is no part of what may be published.
	Verdict *Verdict `json:"logscan,omitempty"`
	Listing *Listing `json:"-"`
}

// Server is the kind of server that was tested.
type Server struct {
	Version string `json:"version"`
	Charset string `json:"charset"`
	// CharsetOverridden is set when Charset is the file's, not the server's label.
	CharsetOverridden bool `json:"charset_overridden"`
	PageSize          int  `json:"page_size"`
}

// Result is the outcome of one case.
type Result struct {
	Name    string  `json:"name"`
	Outcome Outcome `json:"outcome"`
	Fact    string  `json:"fact"`
	// Detail says what was seen instead of the fact, or why the case was skipped.
	Detail string `json:"detail,omitempty"`
}

// Outcome says how a case ended.
type Outcome string

// The outcomes.
const (
	Passed  Outcome = "passed"
	Failed  Outcome = "failed"
	Skipped Outcome = "skipped"
)

func (r *Report) add(result Result) {
	r.Cases = append(r.Cases, result)
	switch result.Outcome {
	case Passed:
		r.Passed++
	case Failed:
		r.Failed++
	case Skipped:
		r.Skipped++
	}
}

// LogUntested reports whether the report has cases of the log, and all were skipped.
func (r *Report) LogUntested() bool {
	cases := slices.DeleteFunc(slices.Clone(r.Cases), func(c Result) bool { return !usesLog(c.Name) && !usesScan(c.Name) && !usesDBTran(c.Name) })
	return r.Capture.ReadsLog() && len(cases) > 0 && !slices.ContainsFunc(cases, func(c Result) bool { return c.Outcome != Skipped })
}

// Err says why the run does not count as passed, if it does not.
func (r *Report) Err() error {
	switch {
	case r.Failed > 0:
		return fmt.Errorf("%d of %d cases failed; see docs/selftest.md for what each puts at risk, and send the report with a bug report", r.Failed, len(r.Cases))
	case r.Passed == 0:
		return errors.New("every case was skipped, so nothing was tested; remove the reason given, and run it again")
	case r.LogUntested():
		return errors.New("every case of the log was skipped, so capture from the log was not tested; remove the reason that the first gives, and run it again")
	case r.Verdict != nil && !r.Verdict.Proven && slices.ContainsFunc(r.Cases, func(c Result) bool { return usesScan(c.Name) && c.Outcome == Skipped }):
		return errors.New("too many cases were skipped for a proof; remove the reason that the first gives, and run it again")
	}
	return nil
}

// siteError is a fault whose words may name anything of the site. A report has public instead.
type siteError struct {
	public string
	cause  error
}

func (e *siteError) Error() string { return e.cause.Error() }
func (e *siteError) Unwrap() error { return e.cause }

var quoted = regexp.MustCompile(`"(\\.|[^"\\])*"`)

// quoting is for a fault in reading the log. That has everyone's transactions, so
// what the fault quotes of it may be the user's.
func quoting(err error) error {
	return &siteError{cause: err, public: quoted.ReplaceAllString(err.Error(), "[private]")}
}

// stepError is a fault in something that a case tried. The step is our own
// words, and the cause may be anyone's.
type stepError struct {
	step  string
	cause error
}

func (e *stepError) Error() string { return e.step + ": " + e.cause.Error() }
func (e *stepError) Unwrap() error { return e.cause }

// inStep puts the name of a case's part before its fault, in the report too.
func inStep(name string, err error) error {
	if e, ok := errors.AsType[*stepError](err); ok {
		return &stepError{name + ": " + e.step, e.cause}
	}
	return &stepError{name, err}
}

// redactor words the details of results.
type redactor struct {
	// runID is cut from the names of scratch objects, to keep them readable.
	runID string
	// private matches the passwords, and every name that we know of the site.
	passwords, private *regexp.Regexp
}

func (r *run) newRedactor() *redactor {
	e := r.Source.Endpoint
	return newRedactor(r.scratch.id, []string{e.Password.Reveal(), r.Writer.Password.Reveal()},
		[]string{e.Addr(), e.Host, e.Database, e.User, r.server.Login, r.server.User, r.Writer.User, r.Source.TLS.ServerName, r.Source.RepAgent.Server,
			r.Source.LogScan.Broker.Address, filepath.Dir(r.scratch.dir)})
}

func newRedactor(runID string, passwords, names []string) *redactor {
	secret := patterns(passwords, quote)
	return &redactor{runID, anyOf(secret), anyOf(slices.Concat(secret, patterns(names, wholeWord)))}
}

func patterns(texts []string, pattern func(string) string) (found []string) {
	for _, text := range texts {
		if text != "" {
			found = append(found, pattern(text))
		}
	}
	return found
}

// anyOf prefers the longest match, so that a name goes whole when another is part of it.
func anyOf(patterns []string) *regexp.Regexp {
	const nothing = `[^\s\S]`
	re := regexp.MustCompile("(?i)" + cmp.Or(strings.Join(patterns, "|"), nothing))
	re.Longest()
	return re
}

func quote(text string) string { return regexp.QuoteMeta(strings.ToValidUTF8(text, "\ufffd")) }

var wordCharacter = regexp.MustCompile(`\w`)

// wholeWord is a pattern for name that leaves the sa in "message" alone.
func wholeWord(name string) string {
	pattern := quote(name)
	if wordCharacter.MatchString(name[:1]) {
		pattern = `\b` + pattern
	}
	if wordCharacter.MatchString(name[len(name)-1:]) {
		pattern += `\b`
	}
	return pattern
}

func (r *redactor) mask(hidden *regexp.Regexp, text string) string {
	return hidden.ReplaceAllString(strings.ReplaceAll(text, r.runID, "RUN"), "[private]")
}

func (r *redactor) forUser(err error) string {
	if err == nil {
		return ""
	}
	return r.mask(r.passwords, err.Error())
}

var (
	serverError = regexp.MustCompile(`server error \d+|SQLCODE -\d+|dbtran has failed \([\w :]*\)`)
	// networkFault is for such errors as have been flattened into text.
	networkFault = regexp.MustCompile(`\b(tcp[46]?|lookup|x509|tls)\b|\d+\.\d+\.\d+\.\d+`)
)

// forReport keeps only the numbers of the server's and dbtran's messages, and nothing of the
// network's. Masking would not do for those: they can name devices, servers,
// addresses and people that we know nothing of.
func (r *redactor) forReport(err error) string {
	if err == nil {
		return ""
	}
	text, step := err.Error(), ""
	if e, ok := errors.AsType[*stepError](err); ok {
		step = e.step + ": "
	}
	if e, ok := errors.AsType[*siteError](err); ok {
		text = step + e.public
	}
	_, network := errors.AsType[net.Error](err)
	if numbers := serverError.FindAllString(text, -1); numbers != nil {
		text = step + strings.Join(slices.Compact(numbers), ", ")
	} else if network || networkFault.MatchString(text) {
		text = step + "the connection failed or timed out"
	}
	return r.mask(r.private, text)
}
