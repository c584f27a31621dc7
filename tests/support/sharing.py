"""One cluster for the tests of a file, because a boot costs far more than most tests do."""
from harness import Cluster


class SharedCluster(Cluster):
    """Each test names the settings that it needs, and gets a new server only if they differ.

    The data stays from one test to the next, so each test uses names of its own.
    """

    def __init__(self, davit):
        super().__init__(davit, davit.init().folder)
        self.overlay = davit.write({})
        self.server = self.in_use = None
        self.is_reconfigured = False

    def serve(self, *overlays, words=()):
        """Have a ready server with these settings, and return it."""
        if self.in_use != (overlays, list(words)) or not self.is_running():
            self.restart(*overlays, words=words).wait_ready()
        elif self.is_reconfigured:
            assert self.reconfigure({}) in ("applied", "unchanged")
        return self.server

    def serve_somehow(self, *overlays):
        """For a test that restarts anyway: keep any server that runs, or else start this one."""
        if not self.is_running():
            self.serve(*overlays)
        return self.server

    def is_running(self):
        return self.server and self.server.process.poll() is None

    def restart(self, *overlays, words=()):
        """Stop the server, if there is one, and return a new one, which is not ready yet."""
        if self.is_running():
            self.server.stop()
        self.davit.write({}, self.overlay.name)
        self.in_use, self.is_reconfigured = (overlays, list(words)), False
        self.server = self.start(*overlays, self.overlay, words=words, status=True)
        return self.server

    def reconfigure(self, overlay):
        """Reload with this as the last layer, until the next `serve`. Return the result."""
        self.davit.write(overlay, self.overlay.name)
        self.is_reconfigured = bool(overlay)
        return self.server.reload()["result"]
