package ltl

import (
	"encoding/binary"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

const (
	tokenLanguage = 0x21
	tokenLogout   = 0x71

	// The versions of LTL that came with Replication Server 15.7 and 15.7.1 SP100.
	minVersion = 740
	maxVersion = 760
)

type verb uint8

const (
	verbDistribute verb = iota
	verbConnect
	verbMaintenanceUser
	verbTruncation
	verbAttention
	verbLogout
)

func (v verb) String() string {
	return [...]string{"distribute", "connect source", "get maintenance user", "get truncation", "attention", "logout"}[v]
}

type source struct{ server, database string }

// request is a message that follows the login.
type request struct {
	verb    verb
	source  source
	version int
	options []string
	text    []byte // to distribute
}

const sourcePattern = `("[^"]{1,255}"|[^\s".]{1,255})\s*\.\s*("[^"]{1,255}"|[^\s".]{1,255})`

var (
	connectPattern = regexp.MustCompile(`^\s*connect\s+source\s+lti\s+` + sourcePattern + `\s+(\d{1,6})((?:\s+\w{1,30}){0,8})\s*$`)
	getPattern     = regexp.MustCompile(`^\s*get\s+(truncation|maintenance\s+user\s+for)\s+` + sourcePattern + `\s*$`)
)

func parseRequest(packetType byte, message []byte, order byteOrder) (request, error) {
	const languageHeader = 6 // the token, its length, and a status that would announce parameters
	switch {
	case packetType == packetText:
		return parseText(message)
	case packetType == packetAttention:
		return request{verb: verbAttention}, nil
	case packetType != packetTokens:
		return request{}, unsupportedError(fmt.Sprintf("the agent sent a message of unknown type %#02x", packetType))
	case len(message) == 2 && message[0] == tokenLogout:
		return request{verb: verbLogout}, nil
	case len(message) >= languageHeader && message[0] == tokenLanguage && message[5] == 0 &&
		order.Uint32(message[1:]) == uint32(len(message)-5):
		return parseText(message[languageHeader:])
	}
	return request{}, unsupportedError("the agent sent tokens that are neither a command nor a logout")
}

// parseText leaves whatever is not part of the handshake to the Parser, whose
// errors say more.
func parseText(text []byte) (request, error) {
	named := func(server, database []byte) source {
		return source{strings.Trim(string(server), `"`), strings.Trim(string(database), `"`)}
	}
	switch s := (scanner{in: text}); {
	case s.sees("connect"):
		m := connectPattern.FindSubmatch(text)
		if m == nil {
			return request{}, unsupportedError(`the agent sent an unknown form of "connect"`)
		}
		version, _ := strconv.Atoi(string(m[3])) // the pattern allows only a few digits
		return request{verb: verbConnect, source: named(m[1], m[2]), version: version, options: strings.Fields(string(m[4]))}, nil
	case s.sees("get"):
		m := getPattern.FindSubmatch(text)
		if m == nil {
			return request{}, unsupportedError(`the agent sent an unknown form of "get"`)
		}
		if string(m[1]) == "truncation" {
			return request{verb: verbTruncation, source: named(m[2], m[3])}, nil
		}
		return request{verb: verbMaintenanceUser, source: named(m[2], m[3])}, nil
	}
	return request{verb: verbDistribute, text: text}, nil
}

// checkTerms says why the version or options of "connect source" cannot be served.
func (r request) checkTerms() error {
	if r.version < minVersion {
		return unsupportedError(fmt.Sprintf("the agent speaks LTL version %d; %d (ASE 15.7) or later is needed", r.version, minVersion))
	}
	for _, option := range r.options {
		switch option {
		case "passthru":
		case "sendallxacts":
			return unsupportedError("the agent asks for sendallxacts; set its option 'send maint xacts to replicate' to false")
		case "warmstdb":
			return unsupportedError("the agent asks for warmstdb; set its option 'send warm standby xacts' to false")
		case "in":
			return unsupportedError("the agent connects in recovery; start it without the recovery option")
		default:
			return unsupportedError(fmt.Sprintf("the agent asks for the unknown option %q", option))
		}
	}
	return nil
}

// Handshake recognises the payload of a message that carries no log, such as a
// login, and names it without quoting it.
func Handshake(payload []byte) (name string, ok bool) {
	if _, ok := parseLogin(payload); ok {
		return "login", true
	}
	for _, packetType := range []byte{packetText, packetTokens} {
		for _, order := range []byteOrder{binary.LittleEndian, binary.BigEndian} {
			if r, err := parseRequest(packetType, payload, order); err == nil && r.verb != verbDistribute {
				return r.verb.String(), true
			}
		}
	}
	return "", false
}
