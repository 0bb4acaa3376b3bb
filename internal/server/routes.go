package server

import (
	"net/http"

	"github.com/syphon-cdc/syphon/internal/server/api"
)

// addRoutes is the whole API, with the role that each operation needs.
func (s *Server) addRoutes(mux *http.ServeMux) {
	const (
		viewer, operator, admin = api.Viewer, api.Operator, api.Admin
		created, accepted       = http.StatusCreated, http.StatusAccepted
	)
	s.api = s.newAPI(mux)

	serve(s, route{pattern: "POST /session", id: "sign-in", summary: "Sign in, and get a cookie"}, s.signIn)
	serve(s, route{pattern: "GET /session", role: viewer, id: "get-session", summary: "Who is calling"}, s.getSession)
	perform(s, route{pattern: "DELETE /session", role: viewer, id: "sign-out", summary: "End this session"}, s.signOut)
	perform(s, route{pattern: "PUT /account/password", role: viewer, id: "set-password", summary: "Set your password"}, s.setPassword)
	serve(s, route{pattern: "GET /tokens", role: viewer, id: "list-tokens", summary: "Your API tokens; for an admin, everyone's"}, s.listTokens)
	serve(s, route{pattern: "POST /tokens", role: viewer, id: "create-token", summary: "Make an API token", status: created}, s.createToken)
	perform(s, route{pattern: "DELETE /tokens/{id}", role: viewer, id: "revoke-token", summary: "Revoke an API token"}, s.revokeToken)

	serve(s, route{pattern: "GET /server", role: viewer, id: "get-server", summary: "The version, and the hosts"}, s.getServer)
	serve(s, route{pattern: "GET /pipelines", role: viewer, id: "list-pipelines", summary: "All pipelines"}, s.listPipelines)
	serve(s, route{pattern: "GET /pipelines/{name}", role: viewer, id: "get-pipeline", summary: "A pipeline's condition"}, s.getPipeline)
	serve(s, route{pattern: "GET /pipelines/{name}/tables", role: viewer, id: "list-tables", summary: "The condition of its tables"}, s.listTables)
	serve(s, route{pattern: "GET /pipelines/{name}/samples", role: viewer, id: "list-samples", summary: "Its rate, lag and backlog over time"}, s.listSamples)
	serve(s, route{pattern: "GET /notifications", role: viewer, id: "list-notifications", summary: "The newest 200 notifications"}, s.listNotifications)

	serve(s, route{pattern: "POST /pipelines", role: operator, id: "create-pipeline", summary: "Create or import a pipeline", status: created}, s.createPipeline)
	serve(s, route{pattern: "GET /pipelines/{name}/document", role: operator, id: "get-document", summary: "Its document, without secrets", audit: always}, s.getDocument)
	serve(s, route{pattern: "PUT /pipelines/{name}/document", role: operator, id: "put-document", summary: "Replace its document; a run starts again"}, s.putDocument)
	register(s, route{pattern: "GET /pipelines/{name}/export", role: operator, id: "export-document", summary: "Its document as a YAML file", audit: always}, s.export)
	serve(s, route{pattern: "POST /pipelines/{name}/start", role: operator, id: "start", summary: "Run it, also after restarts"}, s.start)
	serve(s, route{pattern: "POST /pipelines/{name}/stop", role: operator, id: "stop", summary: "End its run; capture goes on"}, s.stop)
	serve(s, route{pattern: "POST /pipelines/{name}/pause", role: operator, id: "pause", summary: "Stop delivering some tables, or all"}, s.pause)
	serve(s, route{pattern: "POST /pipelines/{name}/resume", role: operator, id: "resume", summary: "Go on with tables that are paused or stopped"}, s.resume)
	serve(s, route{pattern: "POST /pipelines/{name}/reload", role: operator, id: "reload", summary: "Copy tables again"}, s.reload)
	serve(s, route{pattern: "POST /pipelines/{name}/check", role: operator, id: "check", summary: "List every unmet requirement"}, s.check)
	serve(s, route{pattern: "GET /pipelines/{name}/cutover", role: operator, id: "plan-cutover", summary: "The SQL of its cutover"}, s.planCutover)
	serve(s, route{pattern: "GET /pipelines/{name}/set-aside", role: operator, id: "list-set-aside", summary: "Rows that the target has refused", audit: sampled}, s.listSetAside)
	serve(s, route{pattern: "GET /pipelines/{name}/tail", role: operator, id: "tail", summary: "Its latest changes, from the first call on", audit: sampled}, s.tail)

	serve(s, route{pattern: "DELETE /pipelines/{name}", role: operator, id: "remove-pipeline", summary: "Tear it down, and remove it", status: accepted}, s.removePipeline)
	serve(s, route{pattern: "POST /pipelines/{name}/remove-tables", role: operator, id: "remove-tables", summary: "Take tables out, and tear them down", status: accepted}, s.removeTables)
	serve(s, route{pattern: "POST /pipelines/{name}/verify", role: operator, id: "verify", summary: "Compare every row, and perhaps repair", status: accepted}, s.verify)
	serve(s, route{pattern: "POST /pipelines/{name}/retry", role: operator, id: "retry", summary: "Try again the rows that were set aside", status: accepted}, s.retry)
	serve(s, route{pattern: "POST /pipelines/{name}/cutover", role: operator, id: "cutover", summary: "Take a step of the cutover", status: accepted}, s.cutover)
	serve(s, route{pattern: "POST /pipelines/{name}/setup", role: operator, id: "setup", summary: "Set up capture on the source", status: accepted}, s.setup)
	serve(s, route{pattern: "POST /pipelines/{name}/selftest", role: operator, id: "selftest", summary: "Try what Syphon assumes on its source", status: accepted}, s.selftest)
	register(s, route{pattern: "GET /jobs/{id}/listing", role: operator, id: "get-listing", summary: "The source's log of a selftest's scratch tables"}, s.getListing)
	serve(s, route{pattern: "GET /jobs", role: operator, id: "list-jobs", summary: "The newest 50 jobs"}, s.listJobs)
	serve(s, route{pattern: "GET /jobs/{id}", role: operator, id: "get-job", summary: "A job's progress or outcome"}, s.getJob)
	serve(s, route{pattern: "POST /jobs/{id}/cancel", role: operator, id: "cancel-job", summary: "Ask a job to end", status: accepted}, s.cancelJob)

	serve(s, route{pattern: "POST /trials/convert", role: operator, id: "convert-trial", summary: "A document in both forms, without secrets"}, s.convertTrial)
	serve(s, route{pattern: "POST /trials/source", role: operator, id: "test-source", summary: "Check a document's source alone"}, s.testSource)
	serve(s, route{pattern: "POST /trials/tables", role: operator, id: "browse-source", summary: "List the tables and views of its source"}, s.browseSource)
	serve(s, route{pattern: "POST /trials/preview", role: operator, id: "preview-tables", summary: "The columns, keys and DDL of some of its tables"}, s.previewTables)
	serve(s, route{pattern: "POST /trials/check", role: operator, id: "check-trial", summary: "Check a whole document"}, s.checkTrial)

	serve(s, route{pattern: "POST /brokers/join", id: "join-broker", summary: "Join as a broker; syphon broker join calls this"}, s.joinBroker)
	serve(s, route{pattern: "GET /brokers", role: operator, id: "list-brokers", summary: "The brokers that have joined"}, s.listBrokers)

	const agent = "PUT /pipelines/{name}/agents/{agent}/config/"
	for suffix, bare := range map[string]bool{"": false, "-bare": true} {
		serve(s, route{pattern: agent + "credentials", bare: bare, role: operator, id: "put-agent-credentials" + suffix, summary: "Set a SQL Anywhere source or target, as Gluesync does"}, s.putAgentCredentials)
		serve(s, route{pattern: agent + "specific", bare: bare, role: operator, id: "put-agent-settings" + suffix, summary: "Set its options, as Gluesync does"}, s.putAgentSettings)
	}

	serve(s, route{pattern: "POST /pipelines/{name}/query", role: admin, id: "query", summary: "Run a SELECT on its source or target"}, s.query)
	serve(s, route{pattern: "GET /users", role: admin, id: "list-users", summary: "All users"}, s.listUsers)
	serve(s, route{pattern: "POST /users", role: admin, id: "create-user", summary: "Add a user, and get a sign-in link", status: created}, s.createUser)
	serve(s, route{pattern: "PATCH /users/{name}", role: admin, id: "change-user", summary: "Change a user's role, or disable them"}, s.changeUser)
	perform(s, route{pattern: "DELETE /users/{name}", role: admin, id: "remove-user", summary: "Remove a user, with their tokens"}, s.removeUser)
	serve(s, route{pattern: "POST /users/{name}/link", role: admin, id: "create-link", summary: "Get a one-time sign-in link for a user"}, s.createLink)
	serve(s, route{pattern: "POST /brokers/codes", role: admin, id: "create-join-code", summary: "Make a one-time code for a broker to join with", status: created}, s.createJoinCode)
	serve(s, route{pattern: "POST /brokers/{id}/approve", role: admin, id: "approve-broker", summary: "Let pipelines of its sources use a broker"}, s.approveBroker)
	serve(s, route{pattern: "POST /brokers/{id}/revoke", role: admin, id: "revoke-broker", summary: "Stop every pipeline from using it"}, s.revokeBroker)
	perform(s, route{pattern: "DELETE /brokers/{id}", role: admin, id: "remove-broker", summary: "Revoke it, and forget it"}, s.removeBroker)
	serve(s, route{pattern: "GET /audit", role: admin, id: "list-audit", summary: "100 entries of the audit log, newest first"}, s.listAudit)
}
