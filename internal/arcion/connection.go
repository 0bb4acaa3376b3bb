package arcion

import (
	"cmp"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/wire/charset"
)

var (
	hostName   = regexp.MustCompile(`^[\w.-]+$`)
	folderName = regexp.MustCompile(`^\w[\w.-]*$`)
)

func (im *importer) connection(file *setting) {
	if kind := im.required(file, "type"); kind != nil && !strings.EqualFold(im.text(kind), "SYBASE_ASE") {
		im.fail(kind, "is not SYBASE_ASE, the only kind that is imported; give the connection file of the source")
	}
	im.address(file)
	im.secret(file.get("password"), "source.password", "ASE_PASSWORD")
	im.charset(file.get("client-charset"))
	im.count(file.get("max-connections"), 2, 1000, "source.connections")
	im.count(file.get("max-retries"), 0, 1_000_000, "copy.retries", "follow.retries")
	im.duration(file.get("retry-wait-duration-ms"), time.Millisecond, time.Millisecond, 24*time.Hour, "copy.retry_wait", "follow.retry_wait")
	im.ssl(im.section(file, "ssl"))
	im.bcp(im.section(file, "bcp-connection"))
}

func (im *importer) required(file *setting, key string) *setting {
	s := file.get(key)
	if s == nil {
		im.fail(file, "has no %s; give the source's connection file, with its type, host, database and username", key)
	}
	return s
}

// address writes source.url, any part of which may have to come from the environment.
func (im *importer) address(file *setting) {
	part := func(s *setting, variable string, read func(*setting) string) string {
		if isManaged(s) {
			return im.variable(s, variable)
		}
		text := read(s)
		if s != nil && text == "" {
			im.fail(s, "has no value; give it one")
		}
		return text
	}
	host := part(im.required(file, "host"), "ASE_HOST", im.host)
	port := part(file.get("port"), "ASE_PORT", func(s *setting) string { return cmp.Or(im.port(s), "5000") })
	user := part(im.required(file, "username"), "ASE_USER", func(s *setting) string { return url.User(im.text(s)).String() })
	database := part(im.required(file, "database"), "ASE_DATABASE", func(s *setting) string {
		if im.database = im.text(s); strings.ContainsAny(im.database, "/@]") {
			im.fail(s, "has a character that a database's name in a URL cannot; correct it")
		}
		return url.PathEscape(im.database)
	})
	address := host + ":" + port
	if net.ParseIP(host) != nil {
		address = net.JoinHostPort(host, port)
	}
	im.set("source.url", "ase://"+user+"@"+address+"/"+database)
}

func (im *importer) host(s *setting) string {
	host := im.text(s)
	if address, err := netip.ParseAddr(strings.Trim(host, "[]")); err == nil && address.Zone() == "" {
		return address.String()
	}
	if host != "" && !hostName.MatchString(host) {
		im.fail(s, "must be a host's name or address alone")
	}
	return host
}

func (im *importer) port(s *setting) string {
	n, given := im.number(s)
	if !given {
		return ""
	}
	if n < 1 || n > 65535 {
		im.fail(s, "must be from 1 to 65535")
	}
	return strconv.FormatInt(n, 10)
}

func (im *importer) charset(s *setting) {
	name := im.text(s)
	if name == "" {
		return
	}
	cs, err := charset.Lookup(name)
	if err != nil {
		im.note(ToDo, s, "%s is not a set that Syphon reads, so the server's own is used; set source.charset if the bytes are in another", name)
		return
	}
	im.set("source.charset", cs.Name())
	im.note(ToDo, s, "remove source.charset unless the stored bytes really are %s. Arcion has the server convert to that set, "+
		"but Syphon reads the bytes as they are, and `syphon check` warns if the server names another", cs.Name())
}

func (im *importer) ssl(ssl *setting) {
	if ssl == nil {
		return
	}
	enabled, _ := im.flag(ssl.get("enable"))
	if im.set("source.tls.mode", string(config.TLSOff)); enabled {
		im.set("source.tls.mode", string(config.TLSVerify))
		im.note(Differs, ssl, "the certificate must name the host, or else source.tls.server_name; with no trust store, the system's roots are trusted, not Java's")
	}
	im.store(im.section(ssl, "trust-store"), "source.tls.trust_store", "ASE_TRUSTSTORE_PASSWORD")
	im.clientCertificate = im.store(im.section(ssl, "key-store"), "source.tls.key_store", "ASE_KEYSTORE_PASSWORD") && enabled
}

// store reports whether there is one.
func (im *importer) store(store *setting, key, variable string) bool {
	im.needless(store.get("ssl-store-type"), "a store's type is told from its content")
	path := im.path(store.get("path"))
	if path == "" {
		im.needless(store.get("password"), "the store has no path")
		return false
	}
	im.set(key+".path", path)
	im.secret(store.get("password"), key+".password", variable)
	return true
}

var absolutePath = regexp.MustCompile(`^([/\\]|[A-Za-z]:|[A-Z_]+$)`) // or a placeholder

func (im *importer) path(s *setting) string {
	path := im.text(s)
	switch {
	case config.IsInline(path):
		im.fail(s, "must be the path of a file")
	case path != "" && !absolutePath.MatchString(path):
		im.note(Differs, s, "a relative path now starts at the folder of the pipeline file")
	}
	return path
}

func (im *importer) bcp(bcp *setting) {
	im.set("source.bcp.host", im.host(bcp.get("host")))
	im.set("source.bcp.port", im.port(bcp.get("port")))
	im.set("source.bcp.user", im.text(bcp.get("username")))
	im.secret(bcp.get("password"), "source.bcp.password", "ASE_BCP_PASSWORD")
	im.set("source.bcp.dir", im.path(bcp.get("sybase-dir")))
	ocs := bcp.get("ocs-dir-name")
	name := strings.Trim(im.text(ocs), `/\`)
	if im.set("source.bcp.ocs", name); name != "" && !folderName.MatchString(name) {
		im.fail(ocs, "must be the name of one folder in sybase-dir, such as OCS-16_0")
	}
}
