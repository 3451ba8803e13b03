import { expect } from "vitest";
import { button, row, test } from "./browser";

const Tiltfile = `
config.define_string('greeting')
local('echo "$GREETING" > greeting', env={'GREETING': config.parse().get('greeting', 'none')})
local_resource('api', 'true')
disable_snapshots()

def button(name, script, location={'component_id': 'api', 'component_type': 'Resource'}, **spec):
    v1alpha1.ui_button(name, text=name, location=location, **spec)
    v1alpha1.cmd(name, args=['sh', '-c', script], start_on=v1alpha1.start_on_spec(ui_buttons=[name]))

button('Order', 'echo "$ITEM $GIFT $SIZE $SHOP" > order', icon_name='shopping_cart', inputs=[
    {'name': 'ITEM', 'label': 'Item', 'text': {'default_value': 'tea'}},
    {'name': 'GIFT', 'label': 'Gift wrap', 'bool': {'true_string': 'wrapped'}},
    {'name': 'SIZE', 'label': 'Size', 'choice': {'choices': ['small', 'large']}},
    {'name': 'SHOP', 'hidden': {'value': 'north'}}])
button('Wipe', 'echo wiped >> wipes', requires_confirmation=True)
button('Ping', 'echo pinged > pings', location={'component_id': 'nav', 'component_type': 'Global'},
       icon_svg='<svg viewBox="0 0 8 8"><script>document.title="ran"</script><circle cx="4" cy="4" r="3"/></svg>')
`;

const toggle = `
apiVersion: tilt.dev/v1alpha1
kind: ToggleButton
metadata: {name: debug}
spec:
  location: {componentID: api, componentType: Resource}
  "on": {text: Stop debugging}
  "off": {text: Debug}
  stateSource: {configMap: {name: debug, key: enabled, onValue: "yes", offValue: "no"}}
`;

test("buttons take every kind of input, confirm and toggle, and the arguments can be edited", async ({ project, page }) => {
  await project.up({ Tiltfile, "toggle.yaml": toggle });
  await project.run("wait", "--live");
  await project.run("apply", "-f", "toggle.yaml");
  await page.goto(project.url());
  const [api, dialog] = [row(page, "api"), page.getByRole("dialog")];
  const file = (name: string) => expect.poll(() => project.read(name));

  await button(api, "Wipe").click();
  await button(page, "Save a snapshot").waitFor({ state: "detached" });
  await button(dialog, "Cancel").click();

  await button(api, "Order").click();
  expect(await dialog.getByLabel("Item").inputValue()).toBe("tea");
  await dialog.getByLabel("Item").fill("$(coffee)");
  await dialog.getByLabel("Gift wrap").check();
  await dialog.getByLabel("Size").selectOption("large");
  await button(dialog, "Run").click();
  await file("order").toBe("$(coffee) wrapped large north\n");

  await button(page.getByRole("banner"), "Ping").click();
  await file("pings").toBe("pinged\n");
  expect(await project.run("get", "uibutton", "Wipe", "-o", "json")).not.toMatch(/"lastClickedAt": "/);
  await button(api, "Wipe").click();
  await button(dialog, "Confirm").click();
  await file("wipes").toBe("wiped\n");

  await button(api, "Debug").click();
  await button(api, "Stop debugging").waitFor();
  await expect.poll(() => project.run("get", "configmap", "debug", "-o", "jsonpath={.data.enabled}")).toBe("yes");

  await button(page, "Tiltfile arguments").click();
  await dialog.getByRole("textbox").fill("--greeting 'good day");
  await dialog.getByText("A quote is not closed.").waitFor();
  await dialog.getByRole("textbox").fill("--greeting 'good day'");
  await button(dialog, "Save and reload").click();
  await file("greeting").toBe("good day\n");
});
