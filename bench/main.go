// Command bench measures Syphon beside its peers, on the simulated ASE and a
// private, durable PostgreSQL. It needs Linux. Run it with `make bench`.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"runtime/pprof"
	"slices"
	"strings"
)

// job measures some figures, and adds them to the report.
type job struct {
	name string
	run  func(*rig)
}

var jobs = []job{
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
	{"memory", memoryJob},
	{"long", longJob},
	{"overhead", overheadJob},
	{"log-parse", parseJob},
	{"log-drain", byLog(func(r *rig) { drainJob(r, orders) })},
	{"log-latency", byLog(func(r *rig) { latencyJob(r, 50) })},
	{"log-memory", byLog(logMemoryJob)},
}

func main() {
	log.SetFlags(log.Ltime)
	if len(os.Args) > 1 && os.Args[1] == launcherArgument {
		os.Exit(launch(os.Args[2:]))
	}
	var names []string
	for _, j := range jobs {
		names = append(names, j.name)
	}
	var s settings
	flag.IntVar(&s.runs, "runs", 5, "how often to measure each figure")
	flag.Float64Var(&s.scale, "scale", 1, "multiplies every size and duration; the goals hold only at 1")
	flag.StringVar(&s.program, "syphon", "bin/syphon", "the program to measure")
	only := flag.String("only", strings.Join(names, ","), "the jobs to run")
	docs := flag.String("write", "", "put the results into performance.md and its chart in this `folder`")
	cpuProfile := flag.String("cpuprofile", "", "write a profile of this process, and so of the simulator, to this `file`")
	flag.Parse()
	chosen := strings.Split(*only, ",")
	for _, name := range chosen {
		if !slices.Contains(names, name) {
			log.Fatalf("there is no job %q; choose from %s", name, strings.Join(names, ", "))
		}
	}
	if s.runs < 1 || s.scale <= 0 || *docs != "" && (len(chosen) < len(jobs) || s.scale != 1 || s.runs < 5) {
		log.Fatal("-runs and -scale must be positive, and -write needs every job, at scale 1, with five runs or more")
	}
	if err := run(s, chosen, *docs, *cpuProfile); err != nil {
		log.Fatal(err)
	}
}

func run(s settings, chosen []string, docs, cpuProfile string) error {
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
	results, err := measure(ctx, s, chosen)
	if results == nil {
		return err
	}
	fmt.Print(results.markdown())
	if err == nil && docs != "" {
		err = results.write(docs)
	}
	return errors.Join(err, results.misses())
}
