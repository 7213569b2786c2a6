// Package dbtest starts real database servers for the tests, the demo and the benchmark.
//
// A test package hands its TestMain to [Main] and runs one body on every chosen server:
//
//	func TestMain(m *testing.M) { dbtest.Main(m) }
//
//	func TestRows(t *testing.T) {
//		dbtest.EachSource(t, func(t *testing.T, src *dbtest.Source) {
//			src.Exec(t, "CREATE TABLE a (id INT PRIMARY KEY); INSERT INTO a VALUES (1)")
//			useTheProduct(src.URL) // a minimal account; src.AdminURL may do anything
//		})
//	}
//
// [EachSource], [EachTarget] and [EachPair] give the body a database of its own, a [Source] or a [Target],
// on a server that is started on first use and shared by the test binary. A test that needs other settings,
// or stops its server, takes a private one:
//
//	dbtest.EachSourceBuild(t, func(t *testing.T, b dbtest.Build) {
//		src := dbtest.PrivateSource(t, b, dbtest.Options{GTID: true})
//		src.Server.Kill()
//		err := src.Server.Restart()
//	})
//
// [Compare] and [RequireEqual] judge whether a target mirrors a source, without any of the product's code.
//
// Programs use [SourceBuilds], [StartMySQL], [TargetBuilds], [StartPostgres] and [Shutdown], which return errors.
//
// The environment chooses the servers:
//
//	PLUMLINE_TEST_SOURCES        mysql, mysql5.7, mysql8.0, mysql8.4, mysql9, mariadb, or install prefixes
//	PLUMLINE_TEST_TARGETS        postgres, postgres12, postgres18 and so on, greenplum, or install prefixes
//	GPHOME                       a Greenplum 6 installation, to start a cluster from
//	PLUMLINE_TEST_GREENPLUM_URL  a superuser's URL of a running cluster, to use instead
//	PLUMLINE_TEST_LOADER         copy, to deny the accounts on Greenplum the right to gpfdist
//	PLUMLINE_TEST_CACHE          where fetched servers and initialised data folders are kept
//
// Servers listen on loopback, live in one scratch folder, and go with the process, also when it is killed.
package dbtest
