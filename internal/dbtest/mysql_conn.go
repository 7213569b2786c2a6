package dbtest

import (
	"context"
	"net"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"
)

// MySQLConn is an administrator's connection to a source.
type MySQLConn struct{ *client.Conn }

// Connect opens an administrator's connection with the given default database, which may be empty.
func (s *MySQL) Connect(database string) (*MySQLConn, error) {
	// The socket counts as secure, so the same login serves a server that demands TLS.
	conn, err := client.ConnectWithDialer(context.Background(), "unix", s.Socket(), s.AdminUser, s.AdminPassword, database,
		new(net.Dialer).DialContext, func(c *client.Conn) error {
			if err := c.SetCapability(mysql.CLIENT_MULTI_STATEMENTS); err != nil {
				return err
			}
			return c.SetCapability(mysql.CLIENT_MULTI_RESULTS)
		})
	if err != nil {
		return nil, err
	}
	c := &MySQLConn{conn}
	if err := c.Run("SET NAMES utf8mb4"); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Run executes one or more statements, up to the first that fails.
func (c *MySQLConn) Run(script string) error {
	var failed error
	_, err := c.ExecuteMultiple(script, func(_ *mysql.Result, err error) {
		if failed == nil {
			failed = err
		}
	})
	if failed != nil {
		return failed
	}
	return err
}

// Rows returns a query's result as the server printed it, with [Null] for NULL.
func (c *MySQLConn) Rows(query string) ([][]string, error) {
	result, err := c.Execute(query)
	if err != nil || result.Resultset == nil {
		return nil, err
	}
	defer result.Close()
	var rows [][]string
	for _, data := range result.RowDatas {
		var row []string
		for len(data) > 0 {
			text, null, n, err := mysql.LengthEncodedString(data)
			if err != nil {
				return nil, err
			}
			if null {
				text = []byte(Null)
			}
			row, data = append(row, string(text)), data[n:]
		}
		rows = append(rows, row)
	}
	return rows, nil
}

// Close says goodbye to the server and closes the connection.
func (c *MySQLConn) Close() {
	if c.Quit() != nil {
		_ = c.Conn.Close()
	}
}
