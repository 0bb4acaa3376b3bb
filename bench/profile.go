package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// clockTick is the unit of processor time in /proc.
const clockTick = 10 * time.Millisecond

// profile is the processor seconds that each party took in Syphon's runs of a job.
type profile struct {
	job                         string
	syphon, simulator, postgres series
}

// profiled times work, in which Syphon is the only program started. The
// simulator is in this process, and PostgreSQL is the rest of the machine.
func (r *rig) profiled(p *profile, work func()) float64 {
	return r.timed(func() {
		children, own, all := usage(syscall.RUSAGE_CHILDREN), usage(syscall.RUSAGE_SELF), machineUsage()
		work()
		children, own, all = usage(syscall.RUSAGE_CHILDREN)-children, usage(syscall.RUSAGE_SELF)-own, machineUsage()-all
		p.syphon.add(children.Seconds())
		p.simulator.add(own.Seconds())
		p.postgres.add(max(all-own-children, 0).Seconds())
	})
}

func (p *profile) row() string {
	return fmt.Sprintf("| %s | %s | %s | %s |", p.job, number(p.syphon.median()), number(p.simulator.median()), number(p.postgres.median()))
}

func usage(who int) time.Duration {
	var u syscall.Rusage
	must(syscall.Getrusage(who, &u))
	return time.Duration(u.Utime.Nano() + u.Stime.Nano())
}

func machineUsage() (busy time.Duration) {
	fields := strings.Fields(string(got(os.ReadFile("/proc/stat"))))
	for _, i := range []int{1, 2, 3, 6, 7} { // user, nice, system, and interrupts
		busy += time.Duration(got(strconv.Atoi(fields[i]))) * clockTick
	}
	return busy
}
