package job

import (
	"cmp"
	"maps"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A dialect is a kind of server, named by the scheme of its URLs.
type dialect string

const (
	mysql    dialect = "mysql"
	postgres dialect = "postgres"
)

// An endpoint is a server with an account on it.
type endpoint struct {
	dialect        dialect
	hosts          string // with commas between alternatives
	database       string
	parameters     url.Values
	user, password string
	// schema is where PostgreSQL looks first for a table, if the URL says so.
	schema string
}

// url leaves the password out.
func (e endpoint) url() string {
	text := string(e.dialect) + "://" + url.User(e.user).String() + "@" + e.hosts + "/" + strings.ReplaceAll(url.PathEscape(e.database), "@", "%40")
	if len(e.parameters) > 0 {
		text += "?" + strings.ReplaceAll(e.parameters.Encode(), "+", "%20")
	}
	return text
}

func (e endpoint) same(o endpoint) bool { return e.url() == o.url() && e.password == o.password }

var (
	jdbcURL = regexp.MustCompile(`(?is)^jdbc:([a-z0-9:-]+?)://([^/?;]*)(?:/([^?;]*))?(?:[?;](.*))?$`)
	driver  = regexp.MustCompile(`(?i)^jdbc:(\w+):`)
	drivers = map[string]dialect{
		"mysql": mysql, "mysql:loadbalance": mysql, "mysql:replication": mysql, "mariadb": mysql, "mariadb:sequential": mysql,
		"postgresql": postgres, "pivotal:greenplum": postgres,
	}
	hostForm = regexp.MustCompile(`^([\pL\pN_.-]*|\[[0-9A-Fa-f:.]+\])(?::(\d{1,5}))?$`)
)

// endpoint reads a JDBC URL. No message quotes it, since it may hold a password.
func (n node) endpoint(user, password string) (e endpoint, ok bool) {
	text := n.text()
	m := jdbcURL.FindStringSubmatch(text)
	if m == nil || drivers[strings.ToLower(m[1])] == "" {
		if d := driver.FindStringSubmatch(text); d != nil && drivers[strings.ToLower(d[1])] == "" {
			n.refuse("is for %s, which is not supported; Plumline reads MySQL, MariaDB and PostgreSQL, and writes those and Greenplum", shown(d[1]))
		} else {
			n.refuse("must look like jdbc:mysql://host:3306/database or jdbc:postgresql://host:5432/database")
		}
		return e, false
	}
	e = endpoint{dialect: drivers[strings.ToLower(m[1])], database: unescaped(m[3]), user: user, password: password, parameters: url.Values{}}
	var hosts []string
	for host := range strings.SplitSeq(m[2], ",") {
		h := hostForm.FindStringSubmatch(strings.TrimSpace(host))
		if h == nil {
			n.refuse("must name its host as db1, db1:3306 or [::1]:3306")
			return e, false
		}
		port := cmp.Or(h[2], map[dialect]string{mysql: "3306", postgres: "5432"}[e.dialect])
		hosts = append(hosts, net.JoinHostPort(cmp.Or(strings.Trim(h[1], "[]"), "localhost"), port))
	}
	e.hosts = strings.Join(hosts, ",")

	separator := "&"
	if strings.EqualFold(m[1], "pivotal:greenplum") {
		separator = ";"
	}
	given := map[string]string{}
	for pair := range strings.SplitSeq(strings.ReplaceAll(m[4], "&amp;", "&"), separator) {
		if name, value, _ := strings.Cut(pair, "="); strings.TrimSpace(name) != "" {
			given[strings.TrimSpace(name)] = unescaped(value)
		}
	}
	e.configure(n, given)
	return e, true
}

// unescaped keeps a % that begins no escape.
func unescaped(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

// harmless lists the parameters that tune a Java driver, or choose how it turns values into Java's types.
var harmless = strings.Fields(strings.ToLower(`
	useUnicode characterEncoding characterSetResults connectionCollation charset charSet encoding allowEncodingChanges
	serverTimezone connectionTimeZone timezone useTimezone useLegacyDatetimeCode useJDBCCompliantTimezoneShift preserveInstants
	zeroDateTimeBehavior tinyInt1isBit yearIsDateType transformedBitIsBoolean noDatetimeStringSync sendFractionalSeconds
	jdbcCompliantTruncation useOldAliasMetadataBehavior useAffectedRows nullCatalogMeansCurrent nullNamePatternMatchesAll
	useInformationSchema remarks remarksReporting noAccessToProcedureBodies databaseTerm stringtype
	rewriteBatchedStatements reWriteBatchedInserts allowMultiQueries useCursorFetch defaultFetchSize defaultRowFetchSize
	useServerPrepStmts cachePrepStmts prepStmtCacheSize prepStmtCacheSqlLimit prepareThreshold preferQueryMode binaryTransfer
	cacheResultSetMetadata cacheServerConfiguration elideSetAutoCommits maintainTimeStats useLocalSessionState useConfigs
	useCompression maxAllowedPacket allowLoadLocalInfile allowUrlInLocalInfile autoDeserialize
	autoReconnect autoReconnectForPools failOverReadOnly maxReconnects initialTimeout roundRobinLoadBalance loadBalanceHosts
	connectTimeout loginTimeout socketTimeout netTimeoutForStreamingResults tcpKeepAlive tcpNoDelay interactiveClient
	allowPublicKeyRetrieval enabledTLSProtocols tlsVersions readOnly ApplicationName assumeMinServerVersion loggerLevel`))

// configure turns JDBC's parameters into those of Plumline's URLs.
func (e *endpoint) configure(n node, given map[string]string) {
	flags := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		value := given[name]
		switch key := strings.ToLower(name); {
		case key == "user":
			e.user = cmp.Or(e.user, value)
		case key == "password":
			e.password = cmp.Or(e.password, value)
		case key == "databasename":
			e.database = value
		case slices.Contains([]string{"usessl", "requiressl", "verifyservercertificate", "ssl"}, key):
			on, err := strconv.ParseBool(cmp.Or(value, "true"))
			if flags[key] = on; err != nil {
				n.refuse("must give %s as true or false", name)
			}
		case key == "sslmode" && e.dialect == mysql:
			e.parameters.Set("ssl-mode", strings.ReplaceAll(strings.ToLower(value), "_", "-"))
		case key == "serversslcert" && e.dialect == mysql:
			e.parameters.Set("ssl-ca", value)
		case e.dialect == postgres && slices.Contains([]string{"sslmode", "sslrootcert", "sslcert", "sslkey", "options"}, key):
			e.parameters.Set(key, value)
		case e.dialect == postgres && key == "sslfactory" && strings.HasSuffix(value, ".NonValidatingFactory"):
			flags["unverified"] = true
		case e.dialect == postgres && key == "currentschema":
			e.schema = value
		case e.dialect == postgres && key == "targetservertype":
			e.parameters.Set("target_session_attrs", cmp.Or(map[string]string{"primary": "read-write", "master": "read-write"}[value], "any"))
		case slices.Contains(harmless, key):
		case strings.Contains(key, "keystore") || strings.Contains(key, "truststore"):
			n.refuse("has the parameter %s, and Java's key stores are not supported; in a config, the URL's ssl-ca, ssl-cert and ssl-key name PEM files", shown(name))
		case key == "sessionvariables":
			n.refuse("has the parameter %s, which is not supported; a writer takes SET statements in `session`", name)
		case value == "": // the tail of a password with an & in it looks like this
			n.refuse("has a parameter without a value; write & in a value as %%26")
		default:
			n.refuse("has the parameter %s, which is not supported; remove it, or see docs/configuration.md for those of Plumline's URLs", shown(name))
		}
	}
	if e.dialect == mysql {
		e.secureMySQL(flags)
		return
	}
	if flags["ssl"] && !e.parameters.Has("sslmode") {
		e.parameters.Set("sslmode", map[bool]string{false: "verify-full", true: "require"}[flags["unverified"]])
	}
	if e.schema != "" {
		e.parameters.Set("search_path", e.schema)
	}
}

// secureMySQL heeds the older switches unless sslMode is given. It never asks for less than they do.
func (e *endpoint) secureMySQL(flags map[string]bool) {
	use, said := flags["usessl"]
	switch {
	case e.parameters.Has("ssl-mode"), e.parameters.Has("ssl-ca"):
	case said && !use:
		e.parameters.Set("ssl-mode", "disabled")
	case flags["verifyservercertificate"]:
		e.parameters.Set("ssl-mode", "verify-identity")
	case flags["requiressl"]:
		e.parameters.Set("ssl-mode", "required")
	}
}

// alternatives reads a list of URLs of which the first that answers is used.
func (n node) alternatives(user, password string) (first endpoint, ok bool) {
	items := n.required().list()
	wellFormed := slices.DeleteFunc(slices.Clone(items), func(item node) bool {
		item.doc = &document{}
		_, valid := item.endpoint(user, password)
		return !valid
	})
	if len(wellFormed) > 0 && len(wellFormed) < len(items) {
		n.doc.note("%s has a malformed URL, which is passed over as in DataX", n.path)
		items = wellFormed
	}
	for _, item := range items {
		e, valid := item.endpoint(user, password)
		switch hosts := e.hosts; {
		case !valid:
		case !ok:
			first, ok = e, true
		default:
			if e.hosts = first.hosts; !e.same(first) {
				item.refuse("differs from the first URL in more than its host; give all alternatives the same database and parameters")
			}
			first.hosts += "," + hosts
		}
	}
	return first, ok
}
