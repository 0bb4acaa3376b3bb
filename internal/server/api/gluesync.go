package api

// AgentCredentials is the body of Gluesync's route for connecting an agent.
type AgentCredentials struct {
	AgentType string                `json:"agentType" enum:"SOURCE,TARGET"`
	AgentTag  string                `json:"agentTag" enum:"sqlanywhere"`
	Host      HostCredentials       `json:"hostCredentials"`
	Custom    CustomHostCredentials `json:"customHostCredentials,omitempty"`
}

// HostCredentials become url, password, connections and tls.
type HostCredentials struct {
	ConnectionName string `json:"connectionName,omitempty" doc:"Has no effect."`
	Host           string `json:"host" minLength:"1" maxLength:"255"`
	Port           int    `json:"port,omitempty" minimum:"1" maximum:"65535"`
	DatabaseName   string `json:"databaseName" minLength:"1" maxLength:"255"`
	Username       string `json:"username" minLength:"1" maxLength:"255"`
	Password       string `json:"password" maxLength:"4096"`
	MaxConnections int    `json:"maxConnectionsCount,omitempty" minimum:"2" maximum:"1000"`
	EnableTLS      bool   `json:"enableTls,omitempty"`
}

// CustomHostCredentials become client and server.
type CustomHostCredentials struct {
	ClientPath string `json:"sqlAnywhereClientPath,omitempty"`
	ServerName string `json:"serverName,omitempty"`
}

// AgentSettings is the body of Gluesync's route for an agent's specific configuration.
type AgentSettings struct {
	Configuration AgentConfiguration `json:"configuration"`
}

// AgentConfiguration leaves alone what it does not have.
type AgentConfiguration struct {
	PollMilliseconds *int    `json:"logPollingIntervalMilliseconds,omitempty" minimum:"100" maximum:"3600000" doc:"source.poll"`
	TimeoutSeconds   *int    `json:"dbtranTimeoutSeconds,omitempty" minimum:"1" maximum:"86400" doc:"source.dbtran.timeout"`
	RenameTolerance  *int    `json:"logRenameGapToleranceBytes,omitempty" minimum:"0" maximum:"1048576" doc:"source.dbtran.rename_tolerance"`
	ExcludedUsers    *string `json:"excludedUsers,omitempty" doc:"source.exclude_users, with commas between them"`
	Retention        *int    `json:"sourceChangeRetention,omitempty" doc:"Has no effect: no change is dropped for its age."`
	DisableTruncate  *bool   `json:"disableTruncateOnSnapshot,omitempty" doc:"target.existing: merge if true, and truncate if false"`
}

// AgentResult is the reply to both.
type AgentResult struct {
	Pipeline Pipeline `json:"pipeline"`
	Ignored  []string `json:"ignored" doc:"The settings that have no meaning here."`
}
