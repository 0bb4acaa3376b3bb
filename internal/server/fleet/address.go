package fleet

import (
	"context"
	"maps"
	"net"
	"slices"
	"time"

	"github.com/syphon-cdc/syphon/internal/config"
)

// listenHost is empty unless the source's agent is listened for on one address only.
func listenHost(source *config.Source) string {
	host, _, _ := net.SplitHostPort(source.RepAgent.Listen) // the document has been checked
	if source.Capture != config.CaptureRepAgent || net.ParseIP(host).IsUnspecified() {
		return ""
	}
	return host
}

// floatingAddress is the one that a host should have, to hear from the source's agent.
func floatingAddress(source *config.Source) string {
	host := listenHost(source)
	if host == "" && source.Capture == config.CaptureRepAgent {
		host, _, _ = net.SplitHostPort(source.RepAgent.Advertise)
	}
	return host
}

// hasAddress goes by the interfaces. Binding would not tell, since hosts with floating
// addresses are often set to allow that for any.
func hasAddress(ctx context.Context, host string) bool {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	// What cannot be found out is not had.
	named, _ := net.DefaultResolver.LookupIPAddr(ctx, host)
	own, _ := net.InterfaceAddrs()
	return slices.ContainsFunc(named, func(n net.IPAddr) bool {
		return n.IP.IsLoopback() || slices.ContainsFunc(own, func(a net.Addr) bool {
			network, ok := a.(*net.IPNet)
			return ok && network.IP.Equal(n.IP)
		})
	})
}

// findAddresses is apart from tick, which a slow name server must not hold up.
func (f *Fleet) findAddresses(ctx context.Context) error {
	own := map[string]bool{}
	for _, host := range *f.floating.Load() {
		own[host] = f.hasAddress(ctx, host)
	}
	if was := f.own.Swap(&own); !maps.Equal(*was, own) {
		f.Wake()
	}
	return nil
}
