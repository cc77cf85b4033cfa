// node-opcua as a SCADA's client and as a PLC: node peer.js FOLDER, where it keeps its certificates.
// Each line of input is an expression, and its value goes out as a line of JSON.

const readline = require("node:readline");
const opcua = require("node-opcua");

const certificates = new opcua.OPCUACertificateManager({
  rootFolder: process.argv[2],
  automaticallyAcceptUnknownCertificate: true,
});
const application = { applicationUri: "urn:peer", applicationName: "peer" };
const changes = [];
let client, session, server;

async function connect(port, { encrypted, userName, password } = {}) {
  await client?.disconnect();
  client = opcua.OPCUAClient.create({
    ...application,
    clientCertificateManager: certificates,
    connectionStrategy: { maxRetry: 0 },
    securityMode: encrypted ? "SignAndEncrypt" : "None",
    securityPolicy: encrypted ? "Basic256Sha256" : "None",
  });
  await client.connect(`opc.tcp://127.0.0.1:${port}`);
  session = await client.createSession(userName && { type: opcua.UserTokenType.UserName, userName, password });
}

const sample = (each) => [each.value.value, each.statusCode.name];
const read = async (nodeId) => sample(await session.read({ nodeId }));

async function write(nodeId, dataType, value) {
  const attributeId = opcua.AttributeIds.Value;
  return (await session.write({ nodeId, attributeId, value: { value: { dataType, value } } })).name;
}

async function children(nodeId) {
  const { references } = await session.browse(nodeId);
  return Object.fromEntries(references.map((each) => [each.browseName.name, each.nodeId.toString()]));
}

async function subscribe(nodeId) {
  const subscription = await session.createSubscription2({ requestedPublishingInterval: 100, publishingEnabled: true });
  const item = await subscription.monitor({ nodeId }, { queueSize: 10 }, opcua.TimestampsToReturn.Both);
  item.on("changed", (each) => changes.push(sample(each)));
}

// With a password, it takes only the user `plc`, and only with encryption.
async function serve(port, password) {
  server = new opcua.OPCUAServer({
    port,
    host: "127.0.0.1",
    hostname: "127.0.0.1",
    serverInfo: application,
    serverCertificateManager: certificates,
    userCertificateManager: certificates,
    securityModes: [opcua.MessageSecurityMode[password ? "SignAndEncrypt" : "None"]],
    allowAnonymous: !password,
    userManager: { isValidUser: (name, given) => name === "plc" && given === password },
  });
  await server.initialize();
  await server.start();
}

function set(name, dataType, value, status = "Good") {
  const space = server.engine.addressSpace, nodeId = `ns=1;s=${name}`;
  const node = space.findNode(nodeId) ??
    space.getOwnNamespace().addVariable({ organizedBy: space.rootFolder.objects, browseName: name, nodeId, dataType });
  node.setValueFromSource({ dataType, value }, opcua.StatusCodes[status]);
}

(async () => {
  for await (const line of readline.createInterface({ input: process.stdin })) {
    const answer = await (async () => eval(line))().then(
      (value) => ({ value: value ?? null }),
      (error) => ({ error: error.message }),
    );
    console.log(`\nresult ${JSON.stringify(answer)}`);
  }
  process.exit();
})();
