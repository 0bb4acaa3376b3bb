package ase

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/syphon-cdc/syphon/internal/sim/ase/repagent"
)

// agentOption is a parameter of sp_config_rep_agent.
type agentOption struct {
	name, initial string
	allows        func(value string) bool
}

const notApplicable = "n/a"

func oneOf(values ...string) func(string) bool {
	return func(v string) bool { return slices.Contains(values, v) }
}

func between(least, most int) func(string) bool {
	return func(v string) bool {
		n, err := strconv.Atoi(v)
		return err == nil && n >= least && n <= most
	}
}

func isLoginField(v string) bool { return v != "" && len(v) <= repagent.MaxName }
func anyText(string) bool        { return true }

var (
	trueOrFalse = oneOf("true", "false")
	positive    = between(1, math.MaxInt32)
)

// agentOptions is in the order in which ASE 16.0 SP02 lists them. The password is never listed.
var agentOptions = []agentOption{
	{"rs servername", notApplicable, isLoginField},
	{"rs username", notApplicable, isLoginField},
	{"rs password", notApplicable, isLoginField},
	{"scan batch size", "1000", positive},
	{"scan timeout", "15", positive},
	{"retry timeout", "60", positive},
	{"skip ltl errors", "false", trueOrFalse},
	{"batch ltl", "true", trueOrFalse},
	{"send warm standby xacts", "false", trueOrFalse},
	{"connect dataserver", "", isLoginField},
	{"connect database", "", isLoginField},
	{"send maint xacts to replicate", "false", trueOrFalse},
	{"trace log file", notApplicable, anyText},
	{"security mechanism", notApplicable, anyText},
	{"unified login", "false", trueOrFalse},
	{"msg confidentiality", "false", trueOrFalse},
	{"msg integrity", "false", trueOrFalse},
	{"msg replay detection", "false", trueOrFalse},
	{"msg origin check", "false", trueOrFalse},
	{"msg out-of-sequence check", "false", trueOrFalse},
	{"mutual authentication", "false", trueOrFalse},
	{"net password encryption", "true", trueOrFalse},
	{"skip unsupported features", "false", trueOrFalse},
	{"ha failover", "true", trueOrFalse},
	{"short ltl keywords", "false", trueOrFalse},
	{"send buffer size", "2k", oneOf("2k", "4k", "8k", "16k")},
	{"priority", "5", between(4, 6)},
	{"send structured oqids", "false", trueOrFalse},
	{"data limits filter mode", "stop", oneOf("off", "stop", "skip", "truncate")},
	{"auto start", "false", trueOrFalse},
	{"startup delay", "0", between(0, math.MaxInt32)},
	{"bind to engine", "-1", between(-1, math.MaxInt32)},
	{"ltl batch size", "16384", between(16384, math.MaxInt32)},
	{"multithread rep agent", "false", trueOrFalse},
	{"ltl metadata reduction", "false", trueOrFalse},
	{"activate monitoring", "false", trueOrFalse},
	{"max schema cache per scanner", "524288", between(524288, math.MaxInt32)},
	{"max writetext groups", "1", positive},
	{"stream replication", "false", trueOrFalse},
	{"trace flags", notApplicable, anyText},
}

// unsimulatedOptions change what an agent sends, in ways of which there is no capture. They can be set, but no agent
// starts with them.
var unsimulatedOptions = []string{
	"send warm standby xacts", "unified login", "msg confidentiality", "msg integrity", "msg replay detection", "msg origin check",
	"msg out-of-sequence check", "mutual authentication", "short ltl keywords", "send structured oqids", "multithread rep agent",
	"ltl metadata reduction", "stream replication",
}

// agentSettings has a value for each option.
type agentSettings map[string]string

func (db *database) initialAgentSettings() agentSettings {
	settings := agentSettings{}
	for _, option := range agentOptions {
		settings[option.name] = option.initial
	}
	settings["connect dataserver"], settings["connect database"] = serverName, db.name
	if db.srv.deviates(AgentLargerBuffer) {
		settings["send buffer size"] = "4k"
	}
	return settings
}

func mustAgentOption(name string) agentOption {
	i := slices.IndexFunc(agentOptions, func(option agentOption) bool { return strings.EqualFold(option.name, name) })
	if i < 0 {
		panic(errorf(18377, "Illegal configuration parameter '%s' for the Replication Agent.", name))
	}
	return agentOptions[i]
}

func (settings agentSettings) set(name, value string) {
	option := mustAgentOption(name)
	if !option.allows(value) {
		if value = strings.ToLower(value); !option.allows(value) {
			panic(errorf(18379, "Illegal value for the Replication Agent configuration parameter '%s'.", option.name))
		}
	}
	settings[option.name] = value
}

func (settings agentSettings) number(name string) int {
	return integerArgument(strings.TrimSuffix(settings[name], "k"))
}

func (settings agentSettings) isOn(name string) bool { return settings[name] == "true" }

func (srv *Server) agentConfig(settings agentSettings) repagent.Config {
	seconds := func(name string) time.Duration { return time.Duration(settings.number(name)) * srv.opts.AgentSecond }
	return repagent.Config{
		Interfaces: srv.opts.Interfaces, Server: settings["rs servername"], User: settings["rs username"], Password: settings["rs password"],
		EncryptPassword: settings.isOn("net password encryption") || srv.deviates(AgentEncryptsLogin), SendMaintenance: settings.isOn("send maint xacts to replicate"),
		DataServer: settings["connect dataserver"], Database: settings["connect database"], Charset: srv.charset.Name(),
		BigEndian: srv.opts.AgentBigEndian, Version: srv.opts.LTLVersion,
		PacketSize: settings.number("send buffer size") << 10, BatchBytes: bit(settings.isOn("batch ltl"), settings.number("ltl batch size")),
		ScanBatch: settings.number("scan batch size"), ScanTimeout: seconds("scan timeout"), RetryTimeout: seconds("retry timeout"),
		ResendOpen: srv.opts.AgentResendsOpen, OmitLong: srv.opts.OmitLongColumns,
		ShortFloats: srv.deviates(LTLShortFloats), LittleEndianUnicode: srv.deviates(LTLLittleEndianUnicode), ResendLate: srv.deviates(LTLResendsLate),
		ShortNames: srv.deviates(LTLShortNames), OmitNulls: srv.deviates(LTLOmitsNulls), OneTransactionID: srv.deviates(LTLOneTransactionID),
		KeepPoint: srv.deviates(PointStays), Distortion: srv.logDistortion,
	}
}

func (s *session) configureAgent(args []string) {
	if args[0] == "" {
		panic(unsupported("sp_config_rep_agent without a database"))
	}
	db, option := s.agentDatabase(args[0]), strings.ToLower(args[1])
	if option != "enable" {
		db.needAgentEnabled()
	}
	if option != "enable" && option != "disable" && args[2] == "" {
		s.listAgentOptions(db, option)
		return
	}
	if s.tranCount > 0 {
		panic(errorf(17260, "Can't run sp_config_rep_agent from within a transaction."))
	} else if db != s.db {
		panic(errorf(18408, "You must be in the '%s' database in order to change its Replication Agent configuration.", db.name))
	}
	switch option {
	case "enable":
		s.enableAgent(db, args[2], args[3], args[4])
	case "disable":
		s.disableAgent(db, strings.ToLower(args[2]))
	default:
		db.agent.settings.set(option, args[2])
		s.listAgentOptions(db, option)
		s.print("RepAgent configuration changed for database %s. The changes will take effect the next time the RepAgent thread is started.", db.name)
	}
	s.logEmpty(db, markingTransaction)
}

func (s *session) enableAgent(db *database, server, user, password string) {
	if db.agent.settings != nil {
		panic(errorf(18382, "Replication Agent is already enabled for database '%s'.", db.name))
	}
	settings := db.initialAgentSettings()
	settings.set("rs servername", server)
	settings.set("rs username", user)
	settings.set("rs password", password)
	db.agent = agentThread{settings: settings}
	db.holdLog()
	s.print("Replication Agent enabled for database '%s'. The Replication Agent thread needs to be started using sp_start_rep_agent.", db.name)
}

func (s *session) disableAgent(db *database, how string) {
	if how != "" && how != "preserve secondary truncpt" {
		panic(errorf(18379, "Illegal value for the Replication Agent configuration parameter 'disable'."))
	}
	db.needAgentStopped()
	if db.agent = (agentThread{}); how == "" && !s.srv.deviates(PointKept) {
		db.releaseLog()
	}
	s.print("Replication Agent disabled for database '%s'.", db.name)
}

// listAgentOptions shows one option, or all if there is no name.
func (s *session) listAgentOptions(db *database, name string) {
	options := agentOptions
	if name != "" {
		options = []agentOption{mustAgentOption(name)}
	}
	initial, configured, running := db.initialAgentSettings(), db.agent.settings, db.agent.settings
	if db.agent.isRunning() {
		running = maps.Clone(db.agent.startedWith)
		running["auto start"], running["data limits filter mode"] = configured["auto start"], "off"
	}
	var rows [][]string
	for _, option := range options {
		if name := option.name; name != "rs password" {
			rows = append(rows, []string{name, initial[name], configured[name], running[name]})
		}
	}
	value := []string{"Config_Value", "Setting"}[btoi(s.srv.deviates(AgentOptionsRenamed))]
	s.result([]string{"Parameter_Name", "Default_Value", value, "Run_Value"}, rows...)
}
