package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
)

// report is all that one run of the benchmark found.
type report struct {
	repeats  int
	postgres string
	// tuning has those of PostgreSQL's settings that are not its defaults.
	tuning   []string
	figures  []figure
	timings  []timing
	profiles []*profile
	overhead []string
}

type figure struct {
	name   string
	values series
	unit   string
	limit  *limit // nil when there is no goal
}

// timing is one contender's seconds for a job.
type timing struct {
	job, who string
	seconds  series
}

// limit is a goal for a figure's median.
type limit struct {
	value   float64
	atLeast bool
}

func atLeast(v float64) *limit { return &limit{v, true} }
func atMost(v float64) *limit  { return &limit{v, false} }

func (f figure) missed() bool {
	median := f.values.median()
	return f.limit != nil && (f.limit.atLeast && median < f.limit.value || !f.limit.atLeast && median > f.limit.value)
}

func (f figure) row() string {
	goal := ""
	if f.limit != nil {
		goal = map[bool]string{true: "at least ", false: "at most "}[f.limit.atLeast] + strconv.FormatFloat(f.limit.value, 'f', -1, 64)
	}
	if f.missed() {
		goal += ": **missed**"
	}
	median := strings.ReplaceAll(strings.TrimSpace(number(f.values.median())+" "+f.unit), " ×", "×")
	return fmt.Sprintf("| %s | %s | %s | %s |", f.name, strings.ReplaceAll(median, " %", "%"), f.values.spread(), goal)
}

func (r *report) goal(name string, values series, unit string, l *limit) {
	f := figure{name, values, unit, l}
	r.figures = append(r.figures, f)
	log.Print(f.row())
}

func (r *report) figure(name string, values series, unit string) { r.goal(name, values, unit, nil) }

func (r *report) compare(job, who string, seconds series) {
	r.timings = append(r.timings, timing{job, who, seconds})
}

func (r *report) profile(job string) *profile {
	r.profiles = append(r.profiles, &profile{job: job})
	return r.profiles[len(r.profiles)-1]
}

func (r *report) misses() error {
	var errs []error
	for _, f := range r.figures {
		if f.missed() {
			errs = append(errs, fmt.Errorf("missed: %s", f.name))
		}
	}
	return errors.Join(errs...)
}

func (r *report) markdown() string {
	var b strings.Builder
	settings := "at its default settings"
	if len(r.tuning) > 0 {
		settings = "with `" + strings.Join(r.tuning, "`, `") + "`"
	}
	fmt.Fprintf(&b, "%s; PostgreSQL %s %s; %s. Medians of %d runs.\n", hardware(), r.postgres, settings, runtime.Version(), r.repeats)
	b.WriteString("\n| Figure | Median | Range | Goal |\n|---|---|---|---|\n")
	for _, f := range r.figures {
		b.WriteString(f.row() + "\n")
	}
	if len(r.timings) > 0 {
		b.WriteString("\n| Job | By | Median seconds | Range |\n|---|---|---|---|\n")
	}
	for _, t := range r.timings {
		fmt.Fprintf(&b, "| %s | %s | %s | %s |\n", t.job, t.who, number(t.seconds.median()), t.seconds.spread())
	}
	if len(r.profiles) > 0 {
		b.WriteString("\n| Processor seconds while Syphon runs | Syphon | Simulator | PostgreSQL and the kernel |\n|---|---|---|---|\n")
	}
	for _, p := range r.profiles {
		if len(p.syphon) > 0 {
			b.WriteString(p.row() + "\n")
		}
	}
	if len(r.overhead) > 0 {
		b.WriteString("\n| Table | Write | Rows that the triggers add | Bytes of data in them |\n|---|---|---|---|\n" + strings.Join(r.overhead, "\n") + "\n")
	}
	return b.String()
}

func hardware() string {
	find := func(path, pattern string) string {
		text, _ := os.ReadFile(path) // what cannot be read is left out
		if m := regexp.MustCompile(pattern).FindSubmatch(text); m != nil {
			return string(m[1])
		}
		return ""
	}
	kilobytes, _ := strconv.Atoi(find("/proc/meminfo", `MemTotal:\s*(\d+)`))
	return fmt.Sprintf("%d cores of %s, %d GiB of memory, %s/%s", runtime.NumCPU(), find("/proc/cpuinfo", `model name\s*: (.*)`), (kilobytes+1<<19)>>20, runtime.GOOS, runtime.GOARCH)
}

// write replaces a group's results in the manual, between its two markers.
func (r *report) write(docs string, g group) error {
	begin, end := "<!-- "+g.block+" -->\n", "<!-- end of "+g.block+" -->\n"
	path := filepath.Join(docs, "performance.md")
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	before, rest, _ := strings.Cut(string(text), begin)
	_, after, found := strings.Cut(rest, end)
	if !found {
		return fmt.Errorf("%s lacks the lines %q and %q", path, begin, end)
	}
	if err := os.WriteFile(path, []byte(before+begin+r.markdown()+end+after), 0o644); err != nil || g.chart == "" {
		return err
	}
	return os.WriteFile(filepath.Join(docs, g.chart), []byte(chart(r.timings)), 0o644)
}
