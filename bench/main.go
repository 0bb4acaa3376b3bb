// Command bench measures Syphon beside its peers, on the simulators and a
// private, durable PostgreSQL. It needs Linux. Run it with `make bench`.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"os/signal"
	"runtime/pprof"
	"slices"
	"strings"
	"time"
)

// job measures some figures, and adds them to the report.
type job struct {
	name string
	run  func(*rig)
}

// group is the jobs whose results stand together in the manual.
type group struct {
	block string // the name in its markers there
	chart string // the file that shows its timings, if any
	jobs  []job
	// postgres is further lines for postgresql.conf.
	postgres []string
	// agentSecond is how long a second of the simulated agent's timers lasts, if not 10 ms.
	agentSecond time.Duration
}

var groups = map[string]group{
	"ase":         {block: "results", chart: "performance.svg", jobs: aseJobs},
	"ase-memory":  {block: "memory results", jobs: memoryJobs},
	"logscan":     {block: "log scan results", jobs: scanJobs},
	"sqlanywhere": {block: "SQL Anywhere results", jobs: anywhereJobs},
	"kafka":       {block: "Kafka results", jobs: kafkaJobs},
	"server":      {block: "server results", jobs: serverJobs, postgres: []string{"max_connections = 1000"}, agentSecond: time.Second},
}

var jobs = slices.Concat(aseJobs, memoryJobs, scanJobs, anywhereJobs, kafkaJobs, serverJobs)

var serverJobs = []job{
	{"fleet", fleetJob},
	{"takeover", func(r *rig) { takeoverJob(r, atMost(15)) }},
	{"log-takeover", byLog(func(r *rig) { takeoverJob(r, nil) })},
}

var kafkaJobs = []job{
	{"kafka-encode", kafkaEncodeJob},
	{"kafka-write", kafkaWriteJob},
}

var anywhereJobs = []job{
	{"dbtran-parse", translationParseJob},
	{"dbtran-memory", translationMemoryJob},
	{"sqlanywhere-write", anywhereWriteJob},
}

var aseJobs = []job{
	{"copy", func(r *rig) { copyJob(r, orders) }},
	{"copy-wide", func(r *rig) { copyJob(r, wide) }},
	{"verify", func(r *rig) { verifyJob(r, orders) }},
	{"verify-wide", func(r *rig) { verifyJob(r, wide) }},
	{"encode", encodeJob},
	{"drain", func(r *rig) { drainJob(r, orders) }},
	{"drain-wide", func(r *rig) { drainJob(r, wide) }},
	{"latency", func(r *rig) { latencyJob(r, 150) }},
	{"idle", idleJob},
	{"busy", busyJob},
	{"overhead", overheadJob},
	{"log-parse", parseJob},
	{"log-drain", byLog(func(r *rig) { drainJob(r, orders) })},
	{"log-latency", byLog(func(r *rig) { latencyJob(r, 50) })},
}

var memoryJobs = []job{
	{"memory", memoryJob},
	{"long", longJob},
	{"log-memory", byLog(logMemoryJob)},
}

func main() {
	log.SetFlags(log.Ltime)
	if len(os.Args) > 1 && os.Args[1] == launcherArgument {
		os.Exit(launch(os.Args[2:]))
	}
	var s settings
	flag.IntVar(&s.runs, "runs", 5, "how often to measure each figure")
	flag.Float64Var(&s.scale, "scale", 1, "multiplies every size and duration; the goals hold only at 1")
	flag.StringVar(&s.program, "syphon", "bin/syphon", "the program to measure")
	only := flag.String("only", "ase,ase-memory,logscan,sqlanywhere,kafka,server", "the groups and jobs to run; the jobs are "+strings.Join(namesOf(jobs), ", "))
	docs := flag.String("write", "", "put each group's results into performance.md in this `folder`")
	cpuProfile := flag.String("cpuprofile", "", "write a profile of this process, and so of the simulator, to this `file`")
	flag.Parse()
	chosen, err := choose(strings.Split(*only, ","))
	if err != nil {
		log.Fatal(err)
	}
	partial := slices.ContainsFunc(chosen, func(g group) bool { return g.block == "" })
	if s.runs < 1 || s.scale <= 0 || *docs != "" && (partial || s.scale != 1 || s.runs < 5) {
		log.Fatal("-runs and -scale must be positive, and -write needs whole groups, at scale 1, with five runs or more")
	}
	if err := run(s, chosen, *docs, *cpuProfile); err != nil {
		log.Fatal(err)
	}
}

func namesOf(jobs []job) (names []string) {
	for _, j := range jobs {
		names = append(names, j.name)
	}
	return names
}

// choose returns the groups with only the jobs named. One that has lost any has no block.
func choose(names []string) (chosen []group, err error) {
	groupNames := slices.Sorted(maps.Keys(groups))
	known := slices.Concat(groupNames, namesOf(jobs))
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("there is no group or job %q; choose from %s", name, strings.Join(known, ", "))
		}
	}
	for _, name := range groupNames {
		g := groups[name]
		named := slices.DeleteFunc(slices.Clone(g.jobs), func(j job) bool {
			return !slices.Contains(names, name) && !slices.Contains(names, j.name)
		})
		if len(named) < len(g.jobs) {
			g.block, g.jobs = "", named
		}
		if len(named) > 0 {
			chosen = append(chosen, g)
		}
	}
	return chosen, nil
}

func run(s settings, chosen []group, docs, cpuProfile string) error {
	if cpuProfile != "" {
		file, err := os.Create(cpuProfile)
		if err == nil {
			err = pprof.StartCPUProfile(file)
		}
		if err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	var misses []error
	for _, g := range chosen {
		results, err := measure(ctx, s, g)
		if results != nil {
			fmt.Print(results.markdown())
			misses = append(misses, results.misses())
		}
		if err == nil && docs != "" {
			err = results.write(docs, g)
		}
		if err != nil {
			return errors.Join(append(misses, err)...)
		}
	}
	return errors.Join(misses...)
}
