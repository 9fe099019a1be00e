// Buttons of which one is pressed. The address holds which.

import { addressValues, changeAddress, followAddress } from "#address.js";
import { element } from "#dom.js";

/**
 * @template {string} Value
 * @param {string} name Its name in the address.
 * @param {Record<Value, string>} labels The first is the default.
 * @param {() => void} changed
 */
export function choice(name, labels, changed) {
  const values = /** @type {Value[]} */ (Object.keys(labels));
  const buttons = values.map((value, index) => {
    const onclick = () => {
      changeAddress({ [name]: index ? value : null });
      restore();
    };
    return element("button", { onclick }, labels[value]);
  });
  const read = () => values.find((value) => addressValues(name).includes(value)) ?? values[0];
  const control = { element: element("span", { class: "choice" }, ...buttons), value: read() };

  function restore() {
    const before = control.value;
    control.value = read();
    for (const [index, button] of buttons.entries())
      button.ariaPressed = String(values[index] === control.value);
    if (control.value !== before) changed();
  }
  followAddress(name, restore);
  return control;
}
