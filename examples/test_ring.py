"""Tests a client against a ring that misbehaves, with Python's standard library alone: python3 examples/test_ring.py"""
import base64
import http.client
import json
import os
import shlex
import subprocess
import unittest

COMMAND = shlex.split(os.environ.get("RINGDEX", "npx ringdex"))
FLAGS = "serve --memory --control --http-port 0 --pb-port 0 --ring-size 8 --seed 1 --timeout-ms 2000".split()
ANN = "/buckets/accounts/keys/ann"


class RingTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        server = subprocess.Popen(COMMAND + FLAGS, stdout=subprocess.PIPE, text=True)
        cls.addClassCleanup(server.communicate)
        cls.addClassCleanup(server.terminate)
        cls.port = int(server.stdout.readline().rsplit(":", 1)[1])

    def setUp(self):
        self.control("reset")

    def send(self, method, path, value=None, headers=None):
        connection = http.client.HTTPConnection("127.0.0.1", self.port)
        self.addCleanup(connection.close)
        body = None if value is None else json.dumps(value)
        connection.request(method, path, body, {"Content-Type": "application/json", **(headers or {})})
        return connection.getresponse()

    def control(self, route, **fields):
        response = self.send("POST", f"/ringdex/control/{route}", fields)
        answer = json.load(response)
        self.assertEqual(response.status, 200, answer)
        return answer

    def test_a_failed_write_may_have_been_stored(self):
        self.control("faults", fault="failWrite", bucket="accounts", key="ann", times=1)
        response = self.send("PUT", ANN + "?w=all", {"cents": 5}, {"X-Ringdex-Via": "n2"})
        self.assertEqual((response.status, response.getheader("X-Ringdex-Outcome")), (503, "unknown"))
        copies = self.control("inspect", bucket="accounts", key="ann")["copies"]
        values = [json.loads(base64.b64decode(copy["siblings"][0]["base64"])) for copy in copies]
        self.assertEqual(values, [{"cents": 5}] * 3)

    def test_each_test_begins_with_an_empty_cluster(self):
        self.assertEqual(self.send("GET", ANN).status, 404)


if __name__ == "__main__":
    unittest.main()
